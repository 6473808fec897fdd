#include <cstdio>

#include "app/cli/commands.h"
#include "app/inference/registry.h"
#include "app/serve/service.h"
#include "engine/errors.h"

namespace ringlet {

void serve_command(const Arguments& arguments, const std::vector<Model>& models) {
  if (!arguments.name.empty()) require_model_name(arguments.name);
  const SavedModel saved = find_model(arguments.model, arguments.registry);
  hold_stop_signals();
  Predictor predictor(saved.file, models, arguments.device, arguments.threads, arguments.reading.pixels);

  std::string name = arguments.name.empty() ? saved.name : arguments.name;
  if (name.empty()) name = predictor.description().model;
  Service service(predictor, name, saved.version);

  const auto announce = [&](int port) {
    const bool is_ipv6 = arguments.host.find(':') != std::string::npos;
    const std::string url = fmt::format("http://{}:{}", is_ipv6 ? "[" + arguments.host + "]" : arguments.host, port);
    fmt::print("Serving {} on {}/\n", saved.file.string(), url);
    fmt::print("  POST /v1/models/{}:predict or /invocations; Ctrl-C stops\n", name);
    std::fflush(stdout);
  };
  serve_http({.host = arguments.host,
              .port = arguments.port,
              .connections = arguments.connections,
              .answer = [&](Request request) { return service.answer(std::move(request)); },
              .on_listening = announce});
}

}  // namespace ringlet
