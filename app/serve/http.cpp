#include "app/serve/http.h"

#include <absl/strings/ascii.h>
#include <httplib.h>

#include <chrono>
#include <csignal>
#include <future>

#include "engine/errors.h"

namespace ringlet {
namespace {

using namespace std::chrono_literals;
using Handled = httplib::Server::HandlerResponse;

constexpr const char* kAnyPath = R"([\s\S]*)";
constexpr size_t kRequestsPerConnection = 10'000;
constexpr int64_t kAllBodiesBytes = 4 * kMaxBodyBytes;
constexpr auto kLinger = 2s;
constexpr auto kPatience = 15s;  // With a client that stalls within a request.
constexpr int kIdleSeconds = 5;  // Between requests. It is short because an idle connection keeps its thread.
// The page needs nothing from elsewhere.
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src blob: data:; connect-src "
    "'self'";

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

std::string media_type(const std::string& header) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(header.substr(0, header.find_first_of(";,"))));
}

Request request_of(const httplib::Request& from, std::string body) {
  return {.method = from.method == "HEAD" ? "GET" : from.method,
          .path = from.path,
          .query = {from.params.begin(), from.params.end()},
          .content_type = media_type(from.get_header_value("Content-Type")),
          .accept = media_type(from.get_header_value("Accept")),
          .body = std::move(body)};
}

// Response::set_content() would copy the body.
void send(Reply reply, httplib::Response& response) {
  response.status = reply.status;
  response.set_header("Content-Type", reply.content_type);
  response.body = std::move(reply.body);
  response.content_provider_resource_releaser_ = [memory = std::move(reply.memory)](bool) {};  // It ends with them.
}

// For a request whose body is not read: what is left of it must not pass for the next request. cpp-httplib hangs up
// when a content provider fails. `linger` runs once the reply has gone.
void send_and_hang_up(const Reply& reply, httplib::Response& response, const std::function<void()>& linger = [] {}) {
  response.status = reply.status;
  response.set_header("Connection", "close");
  response.set_content_provider(reply.body.size(), reply.content_type,
                                [body = reply.body, linger](size_t, size_t, httplib::DataSink& sink) {
                                  sink.write(body.data(), body.size());
                                  linger();
                                  return false;
                                });
}

// Closing a socket with unread bytes resets it, and a client that is still sending would never see the reply.
void discard_body(const httplib::ContentReader& read, bool multipart) {
  const auto end = std::chrono::steady_clock::now() + kLinger;
  const auto in_time = [&](const auto&...) { return std::chrono::steady_clock::now() < end; };
  multipart ? read(in_time, in_time) : read(in_time);
}

bool has_body(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         (request.has_header("Content-Length") && request.get_header_value("Content-Length") != "0");
}

// cpp-httplib's own limit reads the whole body before it refuses, and misses chunked and compressed ones.
void answer_post(const HttpOptions& options, Budget& bodies, const httplib::Request& request,
                 httplib::Response& response, const httplib::ContentReader& read) {
  const auto too_long = [] { return error_reply(413, fmt::format("the body is over {} bytes", kMaxBodyBytes)); };
  const bool multipart = request.is_multipart_form_data();
  const uint64_t length = std::strtoull(request.get_header_value("Content-Length").c_str(), nullptr, 10);
  if (multipart || length > kMaxBodyBytes) {
    return send_and_hang_up(multipart ? error_reply(415, "send the file itself as the body, not a form") : too_long(),
                            response, [read, multipart] { discard_body(read, multipart); });
  }

  // A large body is read on only once there is room for all of it. Until then its client waits.
  const bool length_is_known = !request.has_header("Transfer-Encoding") && !request.has_header("Content-Encoding");
  const int64_t most = length_is_known ? static_cast<int64_t>(length) : kMaxBodyBytes;
  Budget::Share room;
  std::string body;
  int64_t received = 0;
  const auto receive = [&](const char* bytes, size_t count) {
    received += static_cast<int64_t>(count);
    if (received > Budget::kSmallBytes && !room) {
      room = bodies.take(most);
      body.reserve(most);
    }
    if (received <= kMaxBodyBytes) body.append(bytes, count);
    return received <= 4 * kMaxBodyBytes;  // Going on a while lets a client finish sending, and read the refusal.
  };
  const bool complete = !has_body(request) || read(receive);
  if (received > kMaxBodyBytes) return send_and_hang_up(too_long(), response);
  if (!complete)
    return send_and_hang_up(error_reply(400, "the body is cut short, or its encoding is broken"), response);
  send(options.answer(request_of(request, std::move(body))), response);
}

// cpp-httplib has no switch for these. It would cut a reply into ranges, and compress it at Brotli's slowest setting.
void ask_for_a_plain_reply(const httplib::Request& request) {
  auto& own = const_cast<httplib::Request&>(request);
  own.ranges.clear();
  own.headers.erase("Accept-Encoding");
}

void add_handlers(httplib::Server& server, const HttpOptions& options, Budget& bodies) {
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    ask_for_a_plain_reply(request);
    if (request.method == "POST") return Handled::Unhandled;
    if (request.method == "GET" || request.method == "HEAD") {
      const Reply reply = options.answer(request_of(request, ""));
      has_body(request) ? send_and_hang_up(reply, response) : send(reply, response);
    } else {
      send_and_hang_up(error_reply(405, "only GET and POST are served"), response);
    }
    return Handled::Handled;
  });
  server.Post(kAnyPath,
              [&](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& read) {
                answer_post(options, bodies, request, response, read);
              });
  server.set_default_headers({{"X-Content-Type-Options", "nosniff"}, {"Content-Security-Policy", kPagePolicy}});
}

// Returns the port.
int open_port(httplib::Server& server, const HttpOptions& options) {
  // cpp-httplib would set SO_REUSEPORT, with which two servers share a port, and each gets some of the requests.
  int listener = -1;
  server.set_socket_options([&](int socket) {
    const int yes = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  const int port = options.port == 0                                 ? server.bind_to_any_port(options.host)
                   : server.bind_to_port(options.host, options.port) ? options.port
                                                                     : -1;
  const int problem = errno;
  server.set_socket_options(nullptr);
  if (port < 0 && listener < 0) throw bad_input("--host: cannot find the address of \"{}\"", options.host);
  if (port < 0 && problem == EADDRINUSE)
    throw bad_input("port {} on {} is in use; name another with --port", options.port, options.host);
  if (port < 0) throw bad_input("cannot listen on {}, port {}: {}", options.host, options.port, std::strerror(problem));

  listen(listener, SOMAXCONN);  // With its backlog of 5, clients that come together would wait a second to try again.
  return port;
}

}  // namespace

void hold_stop_signals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void serve_http(const HttpOptions& options) {
  return_large_blocks();
  Budget bodies(kAllBodiesBytes);
  httplib::Server server;
  server.new_task_queue = [&] { return new httplib::ThreadPool(options.connections); };
  server.set_keep_alive_max_count(kRequestsPerConnection);
  server.set_keep_alive_timeout(kIdleSeconds);
  server.set_read_timeout(kPatience);
  server.set_write_timeout(kPatience);
  server.set_tcp_nodelay(true);  // Headers and body are separate writes, and the second would wait 40 ms.
  add_handlers(server, options, bodies);
  const int port = open_port(server, options);
  options.on_listening(port);

  std::future<bool> serving = std::async(std::launch::async, [&] { return server.listen_after_bind(); });
  const auto has_ended = [&] { return serving.wait_for(1ms) == std::future_status::ready; };
  while (!server.is_running() && !has_ended()) continue;  // Until then stop() would do nothing.

  const sigset_t signals = stop_signals();
  const timespec second{.tv_sec = 1};
  while (!has_ended() && sigtimedwait(&signals, nullptr, &second) < 0) continue;
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  server.stop();
  if (!serving.get()) throw failure("port {} no longer accepts connections", port);
}

}  // namespace ringlet
