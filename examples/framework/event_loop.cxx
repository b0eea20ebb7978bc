// An event loop that takes its models from a configuration, and changes them between runs without stopping a thread.
#include <cstdio>
#include <future>
#include <memory>
#include <mutex>
#include <optional>

#include "scorer.hxx"

namespace {

constexpr std::size_t run_count = 4, events_in_a_run = 2500, thread_count = 4;

struct Event {
  std::size_t number;
  std::shared_ptr<const Conditions> conditions;
};

// Hands out the events in order, each with its run's models.
class Source {
 public:
  explicit Source(const char* configuration) : entries_(read_configuration(configuration)) {}

  std::optional<Event> next() {
    const std::lock_guard lock(mutex_);
    if (next_ == run_count * events_in_a_run) return {};
    if (next_ % events_in_a_run == 0) {
      const int run = static_cast<int>(1 + next_ / events_in_a_run);
      conditions_ = std::make_shared<Conditions>(conditions_for(run, entries_, *conditions_));
    }
    return Event{next_++, conditions_};
  }

 private:
  const std::vector<Entry> entries_;
  std::mutex mutex_;
  std::size_t next_ = 0;
  std::shared_ptr<const Conditions> conditions_ = std::make_shared<Conditions>();
};

// What one thread keeps for the length of a run.
struct Reconstruction {
  const std::shared_ptr<const Conditions> conditions;
  Scorer tag{model_for("tag")}, correction{model_for("correction")};

  explicit Reconstruction(const Event& first) : conditions(first.conditions) {}

  const OpenModel& model_for(const std::string& column) const {
    if (!conditions->count(column)) throw std::runtime_error("The configuration has no model for '" + column + "'.");
    return conditions->at(column);
  }
};

struct Summary {
  std::size_t tagged_jets = 0;
  double tagged_pt = 0;
};

void process_events(Source& source, std::vector<Summary>& summaries) {
  std::optional<Reconstruction> reconstruction;
  while (const std::optional<Event> event = source.next()) {
    if (!reconstruction || reconstruction->conditions != event->conditions) reconstruction.emplace(*event);
    const std::vector<Jet> jets = read_jets(event->number);
    const float* const scores = reconstruction->tag(jets);
    const float* const factors = reconstruction->correction(jets);
    for (std::size_t jet = 0; jet < jets.size(); ++jet) {
      if (scores[jet] < 0.7f) continue;
      summaries[event->number].tagged_jets += 1;
      summaries[event->number].tagged_pt += jets[jet].pt * factors[jet];
    }
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw std::runtime_error("Usage: event_loop JOB.cfg");
  Source source(arguments[1]);
  std::vector<Summary> summaries(run_count * events_in_a_run);
  std::vector<std::future<void>> threads(thread_count);
  for (auto& thread : threads) thread = std::async(std::launch::async, [&] { process_events(source, summaries); });
  for (auto& thread : threads) thread.get();

  for (std::size_t run = 0; run < run_count; ++run) {
    Summary total;
    for (std::size_t event = run * events_in_a_run; event < (run + 1) * events_in_a_run; ++event) {
      total.tagged_jets += summaries[event].tagged_jets;
      total.tagged_pt += summaries[event].tagged_pt;
    }
    const double mean_pt = total.tagged_pt / static_cast<double>(total.tagged_jets);
    std::printf("run %zu: %zu tagged jets, with a mean corrected pt of %.4f\n", run + 1, total.tagged_jets, mean_pt);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
