// An HTTP server, reduced to one function from a request to a reply. Only http.cpp knows cpp-httplib.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "app/serve/budget.h"

namespace ringlet {

constexpr int64_t kMaxBodyBytes = 16 << 20;  // After any Content-Encoding has been undone.

struct Request {
  std::string method;  // GET or POST.
  std::string path;
  std::multimap<std::string, std::string> query;
  std::string content_type;  // In lower case, without parameters.
  std::string accept;        // The same, of the first type that it names.
  std::string body;
};

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  Budget::Share memory;  // Kept until the reply has been sent.
};

Reply error_reply(int status, const std::string& message);

struct HttpOptions {
  std::string host;
  int port = 0;         // 0 takes a free one.
  int connections = 1;  // Each has a thread, so that none waits for another's request.
  std::function<Reply(Request)> answer;
  std::function<void(int port)> on_listening;
};

// Call this before any thread starts: threads inherit it, and a signal must not end the process through one of them.
void hold_stop_signals();

// Serves until SIGTERM or SIGINT, and then until the requests under way are answered. A second signal ends the process.
void serve_http(const HttpOptions& options);

}  // namespace ringlet
