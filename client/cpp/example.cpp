// Steers the gripper's cyan finger to just above the yellow box of button-press-topdown-v3, by their places in the image.
//   simwire eval --policy exec:build/simwire_example --tasks button-press-topdown-v3 --renderer raster
#include <simwire.hpp>

struct Point {
  double column, row;
};

std::optional<Point> centre(const simwire::Array& image, bool (*matches)(int r, int g, int b)) {
  const std::uint8_t* rgb = image.bytes.get();
  double columns = 0, rows = 0, count = 0;
  for (std::size_t row = 0; row < image.shape[0]; ++row) {
    for (std::size_t column = 0; column < image.shape[1]; ++column, rgb += 3) {
      if (matches(rgb[0], rgb[1], rgb[2])) columns += column, rows += row, ++count;
    }
  }
  return count ? std::optional(Point{columns / count, rows / count}) : std::nullopt;
}

double speed(double pixels) { return std::clamp(pixels / 20, -1.0, 1.0); }

std::optional<simwire::Chunk> act(const simwire::Value& observation, std::size_t size) {
  const simwire::Value images = observation["images"];
  const simwire::Array image = images[images.keys().at(0)].array();
  const auto finger = centre(image, [](int r, int g, int b) { return r < 80 && g > 150 && b > 150; });
  const auto box = centre(image, [](int r, int g, int b) { return r > 150 && g > 100 && b < 40; });
  if (!finger || !box) return std::nullopt;
  simwire::Action action(size, 0);  // each task has its own size, with a gripper last
  action.at(1) = speed(box->column - finger->column);
  action.at(2) = speed(finger->row - (box->row - 50));
  action.back() = 1;
  return simwire::Chunk{action};
}

int main() try {
  simwire::Client client;
  client.play([&](const simwire::Value& observation, std::int64_t /*step*/) {
    return act(observation, client.task_spec()["action"]["size"].as<std::size_t>());
  });
} catch (const simwire::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
