// Does what its arguments say with the C++ client, and prints each result as a line of JSON.
#include <iomanip>
#include <simwire.hpp>
#include <sstream>

using simwire::Chunk;

void write(std::ostream& out, const simwire::Value& value) {
  const msgpack::object& object = value.raw();
  if (value.has("$part")) {
    const simwire::Array array = value.array();
    out << "{\"dtype\":\"" << array.dtype << "\",\"shape\":" << value["shape"].raw() << ",\"hex\":\"";
    for (std::size_t i = 0; i < array.size * array.item_size; ++i) {
      out << "0123456789abcdef"[array.bytes.get()[i] / 16] << "0123456789abcdef"[array.bytes.get()[i] % 16];
    }
    out << "\"}";
  } else if (object.type == msgpack::type::MAP) {
    const char* separator = "";
    out << '{';
    for (const std::string& key : value.keys()) {
      write(out << separator << '"' << key << "\":", value[key]);
      separator = ",";
    }
    out << '}';
  } else if (object.type == msgpack::type::ARRAY) {
    const char* separator = "";
    out << '[';
    for (const simwire::Value& item : value.items()) {
      write(out << separator, item);
      separator = ",";
    }
    out << ']';
  } else {
    out << object;
  }
}

void show(const std::function<simwire::Value()>& request) try {
  const simwire::Value reply = request();
  std::ostringstream line;
  write(line << std::setprecision(17), reply);
  std::cout << line.str() << '\n';
} catch (const simwire::Refusal& refusal) {
  std::cout << '"' << refusal.code << "\"\n";
} catch (const simwire::NoReply&) {
  std::cout << "\"NoReply\"\n";
} catch (const simwire::Error&) {
  std::cout << "\"SimwireError\"\n";
}

int main(int, char** arguments) {
  const std::string mode = arguments[1];
  simwire::Client client(mode == "silence" ? simwire::Options{"", "", 0.3, 0.1} : simwire::Options{});
  if (mode == "describe" || mode == "silence") {
    for (int i = std::stoi(arguments[2]); i > 0; --i) show([&] { return client.describe(); });
  }
  if (mode == "session") {
    show([&] { return client.reset({"reach-v3", 4294967295, 0}); });
    show([&] { return client.step({{0.1, -0.0, 1, -1}, {0, 0, 0, 0.5}}, {{{{"tokens", 3}}}, "model"}); });
    show([&] { return client.observe(); });
    show([&] { return client.restart(); });
    show([&] { return client.stop(); });
    show([&] { return client.abort("why"); });
  }
  if (mode == "log") {
    simwire::Report report;
    report.log = {{"a", 0.5}, {"b", "é"}, {"c", Chunk{{1, 2.5}}}, {"d", std::vector<Chunk>{Chunk{{0, 9, 255}}}}};
    show([&] { return client.step({{0, 0, 0, 0}}, report); });
  }
  if (mode == "rough") {
    int episode = 0;
    client.play([&](const simwire::Value&, std::int64_t step) -> std::optional<Chunk> {
      episode += step == 0;
      if (episode == 1) throw std::runtime_error("no plan");
      if (step >= 4) return std::nullopt;
      return episode == 2 ? Chunk{{0, 0, 0}} : Chunk{{7, 0.1, -1, 1}, {0.3, 1, 0, -0.0}};
    });
  }
}
