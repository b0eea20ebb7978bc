// Which models a run uses, as a job's configuration says.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <sofie/any_session.hxx>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// A line of the configuration.
struct Entry {
  int first_run;
  std::string column, plugin, input, output, weights;
};

inline std::vector<Entry> read_configuration(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("Cannot read " + path.string() + ".");
  std::vector<Entry> entries;
  for (std::string line; std::getline(file >> std::ws, line);) {
    if (line[0] == '#') continue;
    std::istringstream words(line);
    Entry entry;
    if (!(words >> entry.first_run >> entry.column >> entry.plugin >> entry.input >> entry.output)) {
      throw std::runtime_error(path.string() + " has a line that is not complete: " + line);
    }
    entry.plugin = path.parent_path() / entry.plugin;
    if (words >> entry.weights) entry.weights = path.parent_path() / entry.weights;
    entries.push_back(entry);
  }
  return entries;
}

struct OpenModel {
  const Entry* entry;
  sofie::AnySession session;
};

// By the column that each fills.
using Conditions = std::map<std::string, OpenModel>;

// Opens only what has changed. Threads that are still in the earlier run keep its models loaded.
inline Conditions conditions_for(int run, const std::vector<Entry>& entries, const Conditions& earlier) {
  std::map<std::string, const Entry*> valid;
  for (const Entry& entry : entries) {
    if (entry.first_run > run) continue;
    const Entry*& latest = valid[entry.column];
    if (!latest || latest->first_run <= entry.first_run) latest = &entry;
  }
  Conditions conditions;
  for (const auto& [column, entry] : valid) {
    if (const auto open = earlier.find(column); open != earlier.end() && open->second.entry == entry) {
      conditions.insert(*open);
    } else {
      conditions[column] = {entry, sofie::AnySession::open(entry->plugin, entry->weights)};
    }
  }
  return conditions;
}
