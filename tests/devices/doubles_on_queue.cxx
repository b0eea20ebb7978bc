// Gives the model of close_cuts.txt doubles and floats in turn, at one address on the device.
#include "../support/check.hxx"
#include "device.hxx"
#include "lane.hxx"

int main() {
  Lane lane;
  const sofie::close_cuts::DeviceSession model(lane.queue);
  const std::vector<double> doubles = {1.7e9 + 11, 0};
  const std::vector<float> floats = {2e9f, 0};
  void* const x = upload(lane, doubles);
  float* const y = upload(lane, floats);
  model.enqueue(0, nullptr, nullptr);
  for (int round = 0; round < 4; ++round) {
    lane.copy(x, doubles.data(), 2 * sizeof(double));
    model.enqueue(1, static_cast<const double*>(x), y);
    CHECK(download(lane, y, 1)[0] == 2);
    lane.copy(x, floats.data(), 2 * sizeof(float));
    model.enqueue(1, static_cast<const float*>(x), y);
    CHECK(download(lane, y, 1)[0] == 3);
  }
}
