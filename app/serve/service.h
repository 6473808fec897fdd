#pragma once

#include <string>

#include "app/serve/batcher.h"
#include "app/serve/body.h"
#include "app/serve/http.h"

namespace ringlet {

// One model behind the routes of TensorFlow Serving and SageMaker, and its page. For any number of threads at once.
class Service {
 public:
  Service(Predictor& predictor, std::string name, int64_t version);

  Reply answer(Request request);

 private:
  Reply route(Request request);
  Reply tf_serving(Request request);
  Reply invocations(Request request);
  Query read(Request& request, BodyFormat format);
  Reply predict(Request request, BodyFormat format);
  Reply status() const;
  Reply metadata() const;

  const ModelDescription& model_;
  std::string name_;
  std::string version_;
  Budget parsing_;    // Counts bytes of text, each of which takes many once parsed.
  Budget readers_;    // Counts requests: a small body can make many samples, so only a few are read at a time.
  Budget decoding_;   // A small file can hold a large image.
  Budget answering_;  // Samples, outputs and replies.
  Batcher batcher_;
};

}  // namespace ringlet
