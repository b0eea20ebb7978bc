// A program that knows nothing of devices. Each argument names a check, and it prints what the test looks for.
#include <cmath>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <thread>

#include "dense.hxx"
#include "dense_on_cpu.hxx"
#include "picky.hxx"

static void require(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(std::string("false: ") + claim);
}

static void check_dense(const sofie::dense::Session& model, std::size_t events, float offset) {
  std::vector<float> x(events * 100);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(offset + static_cast<float>(i));
  const std::vector<float> y = model.infer(events, x.data()),
                           expected = sofie::dense_on_cpu::Session().infer(events, x.data());
  require(y.size() == events * 10, "the size is right");
  for (std::size_t i = 0; i < y.size(); ++i) require(std::abs(y[i] - expected[i]) < 1e-4f, "the values are right");
}

static void trace() {
  const sofie::dense::Session model;
  check_dense(model, 64, 0);
  for (std::size_t events : {1, 64}) {
    std::puts("<call>");
    check_dense(sofie::dense::Session(), events, 1);  // It shares the first one's weights and memory.
    std::puts("</call>");
  }
}

static void threads() {
  const sofie::dense::Session model;
  std::vector<std::thread> workers;
  for (std::size_t worker = 0; worker < 4; ++worker) {
    workers.emplace_back([&, worker] {
      for (std::size_t call = 0; call < 20; ++call)
        check_dense(model, (call * 7 + worker) % 30, static_cast<float>(worker));
    });
  }
  for (std::thread& worker : workers) worker.join();
}

// Its device memory and its queue pass from one copy of the weights to another, and survive a fault.
static void workspace() {
  const std::vector<float> x(300, 0.5f);
  const sofie::dense::Session model, retrained("retrained/dense.safetensors");
  const std::vector<float> first = model.infer(3, x.data()), second = retrained.infer(3, x.data());
  require(first != second, "the weights differ");
  sofie::dense::Session::Workspace scratch;
  for (int round = 0; round < 3; ++round) {
    for (int call = 0; call < 3; ++call) require(model.infer(scratch, 3, x.data()) == first, "the first is right");
    require(retrained.infer(scratch, 3, x.data()) == second, "the second is right");
  }
  sofie::picky::Session::Workspace for_picks;
  const sofie::picky::Session picky;
  const std::int64_t one = 1, nine = 9;
  try {
    picky.infer(for_picks, 3, x.data(), &nine, &one, &one);
  } catch (const std::out_of_range&) {
    if (picky.infer(for_picks, 3, x.data(), &one, &one, &one) == std::vector<float>{0.5f}) std::puts("recovered");
  }
  for (int call = 0; call < 2; ++call) {
    std::puts("<call>");
    retrained.infer(call ? scratch : scratch = {}, 3, x.data());
    std::puts("</call>");
  }
}

static void faults() {
  const sofie::picky::Session model;
  const float x[] = {10, 20, 30};
  const auto call = [&](std::size_t length, std::int64_t index, std::int64_t divisor, std::int64_t copies) {
    return model.infer(length, x, &index, &divisor, &copies);
  };
  const auto report = [&](auto... arguments) {
    try {
      call(arguments...);
    } catch (const std::out_of_range& error) {
      std::printf("out_of_range: %s\n", error.what());
    } catch (const std::domain_error& error) {
      std::printf("domain_error: %s\n", error.what());
    } catch (const std::runtime_error& error) {
      std::printf("runtime_error: %s\n", error.what());
    }
    require(call(3, -2, 2, 2) == std::vector<float>{30, 30}, "the session still works");
  };
  report(3, 6, 2, 1);
  report(0, 0, 1, 1);
  report(3, 0, 0, 1);
  report(3, 0, 1, std::int64_t{1} << 44);
}

int main(int, char** arguments) try {
  const std::map<std::string, void (*)()> checks = {
      {"trace", trace}, {"threads", threads}, {"faults", faults}, {"workspace", workspace}};
  checks.at(arguments[1])();
  std::printf("on %s\n", sofie::dense::Session().isa());
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
