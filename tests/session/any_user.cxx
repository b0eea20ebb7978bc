// Uses AnySession as a framework does. test_any_session.py builds the models, and each argument names a check.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sofie/any_session.hxx>

#include "net.hxx"
#include "support/check.hxx"
#include "support/counted_memory.hxx"

using sofie::AnySession;
using Floats = std::vector<float>;
using Sizes = std::vector<std::size_t>;
using Invalid = std::invalid_argument;

static bool may_allocate(std::size_t) { return true; }

static const float x[3][2] = {{1, 2}, {3, 4}, {5, 6}};
static const bool keep[] = {true, false, true};
static const std::vector<std::int64_t> picks = {2, 0};

template <class T>
static std::vector<T> values(const AnySession::Output& output) {
  return output.to_vector<T>();
}

static AnySession::Outputs call(const AnySession& model) {
  const int three = 3;
  return model.run({{"picks", picks, {picks.size()}}, {"x", x, {three, 2}}, {"keep", keep, {3}}});
}

static float factor_of(const AnySession& model) { return call(model)["kept"].data<float>()[0]; }

static std::string content_of(const char* path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

static void names() {
  AnySession::Outputs out = call(AnySession::open("twice.so"));  // They outlive the library.
  CHECK(out.size() == 2 && out.begin()->name() == "kept" && out["picked"].type() == "float32");
  CHECK((values<float>(out["kept"]) == Floats{2, 4, 10, 12} && out["kept"].shape() == Sizes{2, 2}));
  CHECK((values<float>(out["picked"]) == Floats{5, 6, 1, 2} && out["picked"].size_in_bytes() == 16));

  const AnySession model = AnySession::open("twice.so");
  CHECK(model.name() == "sofie::net" && !model.isa().empty() && !model.is_random() && model.feature_names().empty());
  const AnySession::TensorInfo& first = model.inputs()[0];
  CHECK((first.name == "x" && first.shape == std::vector<std::int64_t>{-1, 2} && first.axes[0] == "N"));
  CHECK(model.inputs()[1].type == "bool" && model.outputs()[1].name == "picked");

  const std::vector<std::uint8_t> bytes = {0, 1, 0};
  std::vector<AnySession::Input> inputs = {{"keep", bytes, {3}}, {"picks", nullptr, {0}}};
  inputs.push_back({first.name, {x, sizeof x, first.type}, std::vector<std::int64_t>{3, 2}});
  out = model.run(inputs);
  CHECK((values<float>(out["kept"]) == Floats{6, 8} && out["picked"].shape() == Sizes{0, 2}));
}

static void habits() {
  std::map<std::string, AnySession> models;
  CHECK(!models["a"] && throws<std::logic_error>([&] { models["a"].inputs(); }, "has no model"));
  const AnySession& model = models["a"] = AnySession::open(std::filesystem::path("twice.so"));
  const std::int64_t shape[] = {3, 2};
  const auto out = model.run({{std::string_view("x"), x, shape}, {"keep", keep, {3}}, {"picks", picks, {2}}});
  CHECK(model && &out[0] == &out["kept"] && throws<std::out_of_range>([&] { out[2]; }));
  CHECK(factor_of(AnySession::open("thrice.so", "")) == 3);

  // The last run's output is the next one's input, also while that output grows.
  AnySession::Call call = model.bind(std::vector<const char*>{"x", "keep", "picks"});
  const AnySession::Output& state = call.outputs()["picked"];
  const std::vector<std::int64_t> back = {1, 0}, more = {1, 0, 0, 1};
  call.run({{x, {2, 2}}, {keep, {2}}, {back, {2}}});
  call.run({{state.data<float>(), state.shape()}, {keep, {2}}, {back, {2}}});
  CHECK((values<float>(state) == Floats{1, 2, 3, 4}));
  call.run({{state.data<float>(), state.shape()}, {keep, {2}}, {more, {4}}});
  CHECK((values<float>(state) == Floats{3, 4, 1, 2, 1, 2, 3, 4}));
}

static void each() {
  const AnySession model = AnySession::open("twice.so");
  const auto out = model.run_each({{{"x", x, {3, 2}}, {"keep", keep, {3}}, {"picks", picks, {2}}},
                                   {{"picks", nullptr, {0}}, {"keep", keep, {1}}, {"x", x[2], {1, 2}}}});
  CHECK((out.size() == 2 && values<float>(out[0]["picked"]) == Floats{5, 6, 1, 2} && out[0]["kept"].size() == 4));
  CHECK((values<float>(out[1]["kept"]) == Floats{10, 12} && out[1]["picked"].size() == 0));
  CHECK(model.run_each({}).empty());
  const double late[] = {16777217, 0};
  CHECK(AnySession::open("forest.so").run_each({{{"x", late, {1, 2}}}})[0]["y"].data<float>()[0] == 20);
}

static void mistakes() {
  const AnySession model = AnySession::open("twice.so");
  const auto refuses = [&](const AnySession::Input& changed, const char* words) {
    return throws<Invalid>([&] { model.run({{"keep", keep, {3}}, {"picks", picks, {2}}, changed}); }, words);
  };
  const Floats five(5);
  const double doubles[6] = {};
  CHECK(refuses({"X", x, {3, 2}}, "twice.so: it has no input 'X'. It takes 'x' float32 [N, 2], 'keep' bool [N], 'pi"));
  CHECK(refuses({"keep", keep, {3}}, "input 'keep' is given twice"));
  CHECK(throws<Invalid>([&] { model.run({{"x", x, {3, 2}}}); }, "input 'keep' is missing"));
  CHECK(refuses({"x", doubles, {3, 2}}, "input 'x' is given as float64, but the model takes float32."));
  CHECK(refuses({"x", x, {3, 1}}, "input 'x' has the shape [3, 1], but the model takes float32 [N, 2]."));
  CHECK(refuses({"x", x, {6}}, "has the shape [6]") && refuses({"x", x, {3, 2, 1}}, "has the shape [3, 2, 1]"));
  CHECK(refuses({"x", x, {2, 2}},
                "has the shape [2, 2], but the model takes float32 [N, 2], and input 'keep' has made N 3"));
  CHECK(refuses({"x", five, {3, 2}}, "input 'x' has 5 elements, but its shape [3, 2] needs 6."));
  CHECK(refuses({"x", {x, 12, "float16"}, {3, 2}}, "has 3 elements"));
  CHECK(refuses({"x", nullptr, {3, 2}}, "input 'x' is a null pointer"));
  CHECK(throws<Invalid>([&] { AnySession::Elements(x, 24, "float"); }, "the type 'float'"));
  CHECK(
      throws<std::length_error>([&] { model.run({{"x", x, {-1, 2}}, {"keep", keep, {-1}}, {"picks", picks, {2}}}); }));
  CHECK(throws<std::out_of_range>([&] { model.run({{"x", x, {1, 2}}, {"keep", keep, {1}}, {"picks", picks, {2}}}); },
                                  "index 2"));
  CHECK(throws<std::out_of_range>([&] { call(model)["score"]; }, "no output 'score'. It has 'kept', 'picked'."));
  CHECK(throws<Invalid>([&] { call(model)["kept"].data<int>(); }, "'kept' holds float32, but data() asks for int32"));
}

static void bound() {
  const std::size_t before = bytes_held;
  {
    AnySession::Call bound = AnySession::open("thrice.so").bind({"picks", "keep", "x"});
    bound = AnySession::open("twice.so").bind({"keep", "x", "picks"});  // Only the call keeps its plug-in loaded.
    const AnySession::Output &kept = bound.outputs()["kept"], &picked = bound.outputs()["picked"];
    const std::int64_t zeros[] = {0, 0};
    const auto run = [&](int rows, int count) { bound.run({{keep, {rows}}, {x, {rows, 2}}, {zeros, {count}}}); };
    run(0, 0);
    CHECK((kept.shape() == Sizes{0, 2}));
    run(3, 2);
    const std::size_t warm = allocations;
    for (const int rows : {1, 3, 2, 2, 3}) {
      run(rows, rows / 2);
      CHECK(kept.size() == (rows == 3 ? 4 : 2) && kept.data<float>()[1] == 4 && picked.size() == (rows > 1 ? 2 : 0));
    }
    CHECK(allocations == warm);

    // This fails after it has set a size, which the next call then has too.
    CHECK(throws<Invalid>([&] { bound.run({{keep, {3}}, {x, {3, 2}}, {zeros, {2, 1}}}); }, "[2, 1]"));
    CHECK(throws<Invalid>([&] { bound.run({{keep, {3}}, {x, {3, 2}}, {nullptr, {2}}}); }, "null"));
    run(3, 2);
    CHECK((values<float>(picked) == Floats{1, 2, 1, 2}));
    CHECK(throws<Invalid>([&] { bound.run({{keep, {3}}}); }, "bound to 3 names, but is given 1"));
    bound = AnySession::open("thrice.so").bind({"picks", "keep", "x"});
  }
  CHECK(bytes_held == before);
}

static void weights() {
  const AnySession linked = sofie::net::Session(), twice = AnySession::open("twice.so");
  CHECK(factor_of(linked) == 1 && factor_of(twice) == 2);
  CHECK(twice.metadata("factor") == std::string("2\0\"", 3) && linked.metadata("factor")[0] == '1');
  CHECK(throws<std::out_of_range>([&] { twice.metadata("config"); }, "no metadata 'config'. They have 'factor', "));
  CHECK(twice.metadata_keys() == sofie::net::Session().metadata_keys());

  const char* const path = "thrice.so.safetensors";
  std::string bytes = content_of(path);
  const AnySession others[] = {AnySession::open("twice.so", path), linked.with_weights(path),
                               twice.with_weights(bytes.data(), bytes.size()),
                               AnySession::from_bytes("twice.so", bytes.data(), bytes.size())};
  bytes.assign(bytes.size(), 'x');
  for (const AnySession& other : others) CHECK(factor_of(other) == 3 && other.metadata("factor")[0] == '3');
  CHECK(factor_of(twice) == 2);
  CHECK(throws<std::runtime_error>([&] { twice.with_weights("forest.safetensors"); }, "another architecture"));
  CHECK(throws<std::runtime_error>([&] { twice.with_weights(""); }, "is empty"));
}

static void replaced() {
  const auto install = [](const char* plugin) {
    std::filesystem::copy_file(plugin, "new.so");
    std::filesystem::rename("new.so", "current.so");
    return AnySession::open("current.so");
  };
  std::filesystem::copy_file("thrice.so.safetensors", "current.so.safetensors");
  std::vector<AnySession> all;
  for (const char* plugin : {"twice.so", "thrice.so", "twice.so"}) all.push_back(install(plugin));
  CHECK(factor_of(all[0]) == 2 && factor_of(all[1]) == 3 && factor_of(all[2]) == 2);
  all.erase(all.begin());
  CHECK(factor_of(AnySession::open("current.so")) == 2 && factor_of(install("thrice.so")) == 3);
  all.clear();
  CHECK(content_of("/proc/self/maps").find("current.so") == std::string::npos);

  // To dlopen, this link and thrice.so are one library.
  const AnySession thrice = AnySession::open("thrice.so");
  std::filesystem::create_directory("later");
  std::filesystem::create_hard_link("thrice.so", "later/thrice.so");
  std::filesystem::copy_file("net.safetensors", "later/thrice.so.safetensors");
  CHECK(factor_of(AnySession::open("later/thrice.so")) == 1 && factor_of(thrice) == 3);
}

// The forest's only cut is between the two doubles, which are one as floats.
static void forest() {
  const AnySession model = AnySession::open("forest.so");
  CHECK((model.feature_names() == std::vector<std::string>{"time", "energy"}));
  const std::vector<double> rows = {16777216, 0, 16777217, 0};
  AnySession::Call bound = model.bind({"x"});
  CHECK((values<float>(bound.run({{rows, {2, 2}}})["y"]) == Floats{10, 20}));
  CHECK((values<float>(bound.run({{Floats(rows.begin(), rows.end()), {2, 2}}})["y"]) == Floats{10, 10}));
}

static void seeds() {
  const AnySession model = AnySession::open("noisy.so");
  const auto noise = [&](auto... seed) { return values<float>(model.run({{"x", x[0], {}}}, seed...)["y"]); };
  CHECK(model.is_random() && noise(1) == noise(1) && noise(1) != noise(2));
  CHECK(throws<Invalid>(noise, "Give run a seed"));
}

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> checks = {{"names", names},       {"habits", habits}, {"each", each},
                                                    {"mistakes", mistakes}, {"bound", bound},   {"weights", weights},
                                                    {"forest", forest},     {"seeds", seeds},   {"replaced", replaced}};
  if (count == 2) return checks.at(arguments[1])(), std::puts("passed"), 0;
  try {
    AnySession::open(arguments[2]);
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
}
