// The C++17 client of a simwire node, for little-endian machines. docs/reference/protocol.md defines the wire.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <msgpack.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>
#include <zmq.hpp>

namespace simwire {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The node did not answer in time. The request may or may not have run.
struct NoReply : Error {
  using Error::Error;
};

/// `moved` says whether the simulator may have moved, and `ended` whether the request ended the episode.
struct Refusal : Error {
  Refusal(const std::string& message, std::string code, bool moved, bool ended)
      : Error(message), code(std::move(code)), moved(moved), ended(ended) {}
  std::string code;
  bool moved, ended;
};

/// A row-major view of one part of a reply, which it keeps alive.
struct Array {
  std::string dtype;
  std::vector<std::size_t> shape;
  std::shared_ptr<const std::uint8_t> bytes;
  std::size_t size;  ///< in elements
  std::size_t item_size;

  /// The element at a flat index. T must be the C++ type of `dtype`. A part need not be aligned, so this copies.
  template <class T>
  T at(std::size_t index) const {
    if (sizeof(T) != item_size || index >= size) throw Error("no such element in this array of " + dtype);
    T value;
    std::memcpy(&value, bytes.get() + index * sizeof(T), sizeof(T));
    return value;
  }
};

/// A reply, or anything inside one: `reply["observation"]["images"]["corner2"].array()`, `reply["done"].as<bool>()`.
class Value {
 public:
  explicit Value(std::vector<zmq::message_t> parts) {
    auto message = std::make_shared<Message>();
    message->parts = std::move(parts);
    const zmq::message_t& map = message->parts.at(0);
    const std::size_t most = map.size();
    std::size_t used = 0;
    try {
      message->root = msgpack::unpack(map.data<char>(), most, used, nullptr, nullptr, {most, most, most, most, most, 64});
    } catch (const msgpack::unpack_error& error) {
      throw malformed(error.what());
    }
    object_ = message->root.get();
    if (used != most || object_.type != msgpack::type::MAP) throw malformed("its first part is not one map");
    message_ = std::move(message);
  }

  bool has(std::string_view key) const { return find(key) != nullptr; }
  bool is_nil() const { return object_.is_nil(); }
  const msgpack::object& raw() const { return object_; }

  Value operator[](std::string_view key) const {
    if (const msgpack::object* found = find(key)) return Value(message_, *found);
    throw Error("the reply has no field " + std::string(key));
  }

  /// Any type that msgpack-cxx converts to, such as bool, double, std::string or std::vector<std::string>.
  template <class T>
  T as() const {
    try {
      return object_.as<T>();
    } catch (const msgpack::type_error&) {
      throw Error("a field of the reply is not of the type that was asked for");
    }
  }

  /// A map's keys in the node's order, such as the names of the cameras.
  std::vector<std::string> keys() const {
    if (object_.type != msgpack::type::MAP) throw Error("only a map has keys");
    std::vector<std::string> names;
    for (const auto& entry : object_.via.map) names.push_back(Value(message_, entry.key).as<std::string>());
    return names;
  }

  std::vector<Value> items() const {
    if (object_.type != msgpack::type::ARRAY) throw Error("only a list has items");
    std::vector<Value> values;
    for (const auto& item : object_.via.array) values.push_back(Value(message_, item));
    return values;
  }

  Array array() const {
    static const std::map<std::string, std::size_t> item_sizes = {
        {"bool", 1},  {"uint8", 1}, {"uint16", 2}, {"uint32", 4},  {"uint64", 8},  {"int8", 1},
        {"int16", 2}, {"int32", 4}, {"int64", 8},  {"float16", 2}, {"float32", 4}, {"float64", 8}};
    const auto index = (*this)["$part"].as<std::size_t>();
    const auto shape = (*this)["shape"].as<std::vector<std::size_t>>();
    const auto type = item_sizes.find((*this)["dtype"].as<std::string>());
    double count = 1;  // a double cannot wrap around
    for (const std::size_t length : shape) count *= static_cast<double>(length);
    if (type == item_sizes.end() || index == 0 || index >= message_->parts.size() ||
        count * static_cast<double>(type->second) != static_cast<double>(message_->parts[index].size())) {
      throw malformed("an array does not match its part");
    }
    const std::shared_ptr<const std::uint8_t> bytes(message_, message_->parts[index].data<std::uint8_t>());
    return {type->first, shape, bytes, static_cast<std::size_t>(count), type->second};
  }

 private:
  struct Message {
    std::vector<zmq::message_t> parts;
    msgpack::object_handle root;
  };

  Value(std::shared_ptr<const Message> message, msgpack::object object) : message_(std::move(message)), object_(object) {}

  const msgpack::object* find(std::string_view key) const {
    if (object_.type != msgpack::type::MAP) return nullptr;
    for (const auto& [name, value] : object_.via.map) {
      if (name.type == msgpack::type::STR && key == std::string_view(name.via.str.ptr, name.via.str.size)) return &value;
    }
    return nullptr;
  }

  static Error malformed(const std::string& problem) {
    return Error("the reply is malformed (" + problem + "): is this a simwire node?");
  }

  std::shared_ptr<const Message> message_;
  msgpack::object object_;
};

using Action = std::vector<double>;
using Chunk = std::vector<Action>;

/// Return a chunk, or std::nullopt to stop the episode. `step` is 0 at the start of each episode.
using Policy = std::function<std::optional<Chunk>(const Value& observation, std::int64_t step)>;

/// `endpoint` and `key` default to SIMWIRE_ENDPOINT and SIMWIRE_ACTOR_KEY. A request is sent again every
/// `resend_after` seconds, and throws NoReply once `timeout` seconds have passed.
struct Options {
  std::string endpoint = {}, key = {};
  double timeout = 600, resend_after = 5;
};

/// Which episode a development node should start.
struct Choice {
  std::optional<std::string> task = {};
  std::optional<std::int64_t> seed = {}, index = {};
};

/// Values to keep with a decision: numbers, texts, and images as rows of numbers or of RGB triples from 0 to 255.
using Log = std::map<std::string, std::variant<double, std::string, Chunk, std::vector<Chunk>>>;

/// What a policy cares to report with a step. `clipped` counts the actions that it clipped.
struct Report {
  std::optional<std::map<std::string, double>> usage = {};
  std::optional<std::string> provider = {};
  int clipped = 0;
  Log log = {};
};

/// A connection to one node, for one thread. A refused request throws Refusal.
class Client {
 public:
  explicit Client(Options options = {}) : options_(std::move(options)) {
    options_.endpoint = given(options_.endpoint, "SIMWIRE_ENDPOINT");
    options_.key = given(options_.key, "SIMWIRE_ACTOR_KEY");
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::req_relaxed, true);
    socket_.set(zmq::sockopt::req_correlate, true);
    try {
      socket_.connect(options_.endpoint);
    } catch (const zmq::error_t& error) {
      throw Error("cannot use the endpoint '" + options_.endpoint + "' (" + error.what() +
                  "): write tcp://127.0.0.1:PORT or ipc://PATH");
    }
  }

  Value describe() { return send(request("describe")); }

  Value reset(const Choice& choice = {}) {
    Fields fields = request("reset");
    fields.add("after", describe()["episode"].as<std::optional<std::string>>());
    fields.add("task", choice.task).add("seed", choice.seed).add("index", choice.index);
    const Value started = advance(fields);
    episode_ = started["episode"].as<std::string>();
    started_ = started;
    return started;
  }

  /// That of the episode which this client started last: its task's action size, cameras and so on.
  Value task_spec() const {
    if (!started_) throw Error("there is no task_spec before the first reset");
    return (*started_)["task_spec"];
  }

  /// Start the next scheduled episode, if there is one.
  std::optional<Value> next_episode() {
    try {
      return reset();
    } catch (const Refusal& refusal) {
      if (refusal.code != "schedule_done") throw;
      return std::nullopt;
    }
  }

  Value step(const Chunk& actions, const Report& report = {}) {
    Fields fields = call("step");
    fields.add("usage", report.usage).add("provider", report.provider).add_log(report.log).add_chunk("actions", actions);
    return advance(fields.add("clipped", report.clipped));
  }

  Value observe() { return advance(call("observe")); }
  Value restart() { return advance(call("restart")); }
  Value stop() { return advance(call("stop")); }

  /// End the episode as a policy error. Bytes of `reason` outside ASCII become '?', since they may not be UTF-8.
  /// A client that has started no episode ends the one that another process left running.
  Value abort(std::string reason) {
    if (episode_.empty()) {
      const Value node = describe();
      episode_ = node["episode"].as<std::optional<std::string>>().value_or("");
      seq_ = node["next_seq"].as<std::int64_t>();
    }
    std::replace_if(reason.begin(), reason.end(), [](unsigned char byte) { return byte > 127; }, '?');
    return advance(call("abort").add("reason", reason.substr(0, 16384)));
  }

  /// Play the whole schedule, and clip where the track asks for it. What `act` throws ends only its episode.
  void play(const Policy& act) {
    while (const auto started = next_episode()) {
      try {
        play_episode(*started, act);
      } catch (const NoReply&) {
        throw;
      } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        if (describe()["active"].as<bool>()) abort(error.what());
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t max_request_bytes = 262144;

  /// A request's map as it is built, and the numbers of its one array.
  struct Fields {
    msgpack::sbuffer packed;
    std::uint32_t count = 0;
    std::vector<double> numbers;

    template <class T>
    Fields& add(const char* name, const T& value) {
      msgpack::packer(packed).pack(name).pack(value);
      ++count;
      return *this;
    }

    template <class T>
    Fields& add(const char* name, const std::optional<T>& value) {
      return value ? add(name, *value) : *this;
    }

    Fields& add_log(const Log& log) {
      if (log.empty()) return *this;
      msgpack::packer packer(packed);
      packer.pack("log").pack_map(static_cast<std::uint32_t>(log.size()));
      for (const auto& entry : log) {
        std::visit([&](const auto& value) { packer.pack(entry.first).pack(value); }, entry.second);
      }
      ++count;
      return *this;
    }

    /// As an array part, since msgpack would turn -0.0 into the integer 0, and the simulator's state tells them apart.
    Fields& add_chunk(const char* name, const Chunk& rows) {
      const auto odd = [&](const Action& row) { return row.empty() || row.size() != rows[0].size(); };
      if (rows.empty() || std::any_of(rows.begin(), rows.end(), odd)) return add(name, rows);  // the node names the fault
      for (const Action& row : rows) numbers.insert(numbers.end(), row.begin(), row.end());
      msgpack::packer packer(packed);
      packer.pack(name).pack_map(3).pack("$part").pack(1).pack("dtype").pack("float64");
      packer.pack("shape").pack_array(2).pack(rows.size()).pack(rows[0].size());
      ++count;
      return *this;
    }
  };

  static std::string given(std::string value, const std::string& variable) {
    if (const char* set = std::getenv(variable.c_str()); value.empty() && set) value = set;
    value.erase(value.find_last_not_of(" \t\r\n") + 1).erase(0, value.find_first_not_of(" \t\r\n"));
    if (!value.empty()) return value;
    throw Error(variable + " is not set: run this under `simwire eval`, or set it as `simwire serve` prints");
  }

  /// A bound for each column. The contract has one number if they are all the same.
  static Action bounds(const Value& contract, const char* name) {
    const Value bound = contract[name];
    if (bound.raw().type == msgpack::type::ARRAY) return bound.as<Action>();
    return Action(contract["size"].as<std::size_t>(), bound.as<double>());
  }

  /// Bring finite values into range, and count the actions that changed.
  static int clip(Chunk& actions, const Action& low, const Action& high) {
    int clipped = 0;
    for (Action& action : actions) {
      const Action proposed = action;
      for (std::size_t i = 0; i < std::min({action.size(), low.size(), high.size()}); ++i) {
        if (std::isfinite(action[i])) action[i] = std::clamp(action[i], low[i], high[i]);
      }
      clipped += action != proposed;
    }
    return clipped;
  }

  void play_episode(const Value& started, const Policy& act) {
    const Value contract = started["task_spec"]["action"];
    const bool clips = contract["clip"].as<std::string>() == "host";
    Value progress = started;
    do {
      auto actions = act(progress["observation"], progress.has("step") ? progress["step"].as<std::int64_t>() : 0);
      Report report;
      if (actions && clips) report.clipped = clip(*actions, bounds(contract, "low"), bounds(contract, "high"));
      progress = actions ? step(*actions, report) : stop();
    } while (!progress["done"].as<bool>());
  }

  Fields request(const char* verb) const {
    Fields fields;
    fields.add("v", 1).add("verb", verb).add("key", options_.key);
    return fields;
  }

  Fields call(const char* verb) const {
    Fields fields = request(verb);
    fields.add("episode", episode_).add("seq", seq_);
    return fields;
  }

  Value advance(const Fields& fields) {
    const Value reply = send(fields);
    seq_ = reply["next_seq"].as<std::int64_t>();
    return reply;
  }

  Value send(const Fields& fields) {
    msgpack::sbuffer map;
    msgpack::packer(map).pack_map(fields.count);
    map.write(fields.packed.data(), fields.packed.size());
    const std::size_t size = map.size() + fields.numbers.size() * sizeof(double);
    if (size > max_request_bytes) {  // refused here, since the node cannot answer a request with a huge part
      throw Refusal("the request has " + std::to_string(size) + " bytes, and the limit is " +
                    std::to_string(max_request_bytes), "too_large", false, false);
    }
    const Value reply(exchange(zmq::const_buffer(map.data(), map.size()), zmq::buffer(fields.numbers)));
    if (reply["ok"].as<bool>()) return reply;
    const Value error = reply["error"];
    throw Refusal(error["message"].as<std::string>(), error["code"].as<std::string>(), error["moved"].as<bool>(),
                  error["ended"].as<bool>());
  }

  std::vector<zmq::message_t> exchange(zmq::const_buffer map, zmq::const_buffer array) {
    const auto elapsed = [began = Clock::now()] { return std::chrono::duration<double>(Clock::now() - began).count(); };
    const auto now = zmq::send_flags::dontwait;  // earlier copies may still fill the queue
    double resend_at = 0;
    for (double time = 0; time < options_.timeout; time = elapsed()) {
      try {
        if (time >= resend_at) {
          resend_at = time + options_.resend_after;
          const bool more = array.size() > 0;
          if (socket_.send(map, more ? now | zmq::send_flags::sndmore : now) && more) socket_.send(array, now);
        }
        const double wait = std::min({resend_at - time, options_.timeout - time, 60.0});
        zmq::pollitem_t item{socket_.handle(), 0, ZMQ_POLLIN, 0};
        if (!zmq::poll(&item, 1, std::chrono::milliseconds(static_cast<long>(1000 * wait) + 1))) continue;
        std::vector<zmq::message_t> parts;
        while (socket_.recv(parts.emplace_back(), zmq::recv_flags::dontwait)) {
          if (!parts.back().more()) return parts;
        }
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) throw;
      }
    }
    throw NoReply("no reply from " + options_.endpoint + " in time: is `simwire serve` running there?");
  }

  Options options_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::req};
  std::optional<Value> started_;
  std::string episode_;
  std::int64_t seq_ = 0;
};

}  // namespace simwire
