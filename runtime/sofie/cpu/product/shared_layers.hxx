// Lets the items of a ragged call go through each large layer together, so that its weights are read once.
//
// Each item runs the model's ordinary function, with scratch memory of its own. At such a layer it leaves its rows
// here and returns. Once they are multiplied, it is called again, and skips the steps that it has done.
#pragma once

#include "sofie/cpu/product/dense.hxx"

namespace sofie_runtime {
namespace {

struct Item {
  static constexpr size_t most_measured = 8;

  void (*run)(const void* arguments);
  const void* arguments;
  sofie_workspace memory;
  size_t measured[most_measured];

  size_t layer;  // Counted from 1, the last at which it has waited.
  bool is_waiting;
  void (*multiply)(Item* const* items, size_t count);
  const PackedWeights* weights;
  size_t rows;
  Matrix<const float> x;
  float* y;
  bool relu;
};

inline Item*& item_to_run() {
  static thread_local Item* item;
  return item;
}

// The items' rows are read where they lie. The results pass through one block, as a tile stores evenly spaced rows.
template <class Isa>
[[gnu::noinline]] void multiply_together(Item* const* items, size_t count) {
  const Item& first = *items[0];
  const size_t inputs = first.weights->inputs(), outputs = first.weights->outputs();
  const auto address = [](const float* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  size_t left = 0;
  const float* lowest = first.x.data;
  for (size_t item = 0; item < count; ++item) {
    left += items[item]->rows;
    if (address(items[item]->x.data) < address(lowest)) lowest = items[item]->x.data;
  }
  const size_t block = smaller(round_up(even_part(left, rows_in_block(inputs)), 6), rows_in_block(inputs));
  const Scratch<1, Item> results({block * outputs});
  size_t starts[most_rows_in_block], row = 0;
  float* places[most_rows_in_block];
  while (left > 0) {
    const size_t rows = smaller(block, left);
    for (size_t each = 0; each < rows; ++each) {
      const Item& item = **items;
      starts[each] = (address(item.x.data) - address(lowest)) / sizeof(float) + row * item.x.row_stride;
      places[each] = item.y + row * outputs;
      if (++row == item.rows) ++items, row = 0;
    }
    packed_product<Isa>({lowest, rows, starts, one_piece(inputs), true}, *first.weights, 0, {results[0], outputs},
                        first.relu);
    for (size_t each = 0; each < rows; ++each) {
      std::memcpy(places[each], results[0] + each * outputs, outputs * sizeof(float));
    }
    left -= rows;
  }
}

// How far one entry into the model's function has come. In an ordinary call every step is due, and nothing waits.
class Progress {
 public:
  // Taken, so that no call inside this one sees it.
  Progress() : item_(std::exchange(item_to_run(), nullptr)), resumes_at_(item_ ? item_->layer : 0) {}

  bool is_due() const { return layer_ >= resumes_at_; }

  // Many rows would gain nothing from company.
  template <class Isa>
  [[gnu::noinline]] bool waits(size_t rows, Matrix<const float> x, const DenseLayer& layer, float* y, bool relu) {
    if (++layer_ <= resumes_at_ || !item_ || rows == 0 || rows >= most_rows_in_block) return false;
    Item& item = *item_;
    item.layer = layer_, item.multiply = multiply_together<Isa>, item.weights = &layer.weights;
    item.rows = rows, item.x = x, item.y = y, item.relu = relu;
    return item.is_waiting = true;
  }

  // If the product is done, a layer without outputs leaves only the epilogue.
  const DenseLayer& rest_of(const DenseLayer& layer) const { return layer_ == resumes_at_ ? nothing_ : layer; }

  // By the next entry, other tensors may have taken the place of the one that held the size.
  template <class Measure>
  size_t measured(const Measure& measure) {
    if (!item_) return measure();
    size_t& size = item_->measured[measures_++];
    return is_due() ? size = measure() : size;
  }

 private:
  Item* const item_;
  const size_t resumes_at_;
  size_t layer_ = 0, measures_ = 0;
  const DenseLayer nothing_{};
};

// Takes the calls of one ragged call, and runs them in groups whose tensors fit in the cache together.
class Together {
 public:
  Together() : home_(lent_workspace() ? *lent_workspace() : memory_of_this_thread<Together>().inner) {}
  Together(const Together&) = delete;
  ~Together() {
    // A call that a task scheduler has nested inside this one may have left memory there meanwhile.
    for (size_t number = 0; number < places_; ++number) {
      empty_out(rooms_[number]->inner);
      rooms_[number]->inner = items_[number].memory;
      rooms_[number]->buffer = std::move(calls_[number]);
    }
  }

  template <class Call>
  void add(const Call& call) {
    static_assert(std::is_trivially_copyable_v<Call>);
    start(&call, sizeof call, [](const void* copy) { (*static_cast<const Call*>(copy))(); });
  }

  // An item may have passed a layer by itself, so those that are furthest behind go first.
  [[gnu::noinline]] void finish() {
    for (;;) {
      Item* group[most_items];
      size_t count = 0;
      for (Item* item = items_; item != items_ + waiting_; ++item) {
        if (!item->is_waiting || (count > 0 && item->layer > group[0]->layer)) continue;
        if (count > 0 && item->layer < group[0]->layer) count = 0;
        // Another version of the model counts other layers.
        if (count == 0 || (item->weights == group[0]->weights && item->relu == group[0]->relu)) group[count++] = item;
      }
      if (count == 0) break;
      group[0]->multiply(group, count);
      for (size_t each = 0; each < count; ++each) resume(*group[each]);
    }
    waiting_ = rows_ = 0;
  }

 private:
  static constexpr size_t most_items = 16, enough_rows = 2 * most_rows_in_block;

  [[gnu::noinline]] void start(const void* call, size_t size, void (*run)(const void*)) {
    Item& item = items_[waiting_];
    Buffer& copy = calls_[waiting_];
    if (waiting_ == places_) {
      static char users[most_items];
      Kept& room = *(rooms_[places_] = &room_in(home_, users + places_));
      item.memory = std::exchange(room.inner, {});
      copy = std::move(room.buffer);
      ++places_;
    }
    if (copy.size() < room_for<char>(size)) grow(copy, room_for<char>(size));
    item.run = run, item.arguments = std::memcpy(copy, call, size), item.layer = 0;
    resume(item);
    if (!item.is_waiting) return;
    rows_ += item.rows;
    if (++waiting_ == most_items || rows_ >= enough_rows) finish();
  }

  [[gnu::noinline]] static void resume(Item& item) {
    struct Forget {
      ~Forget() { item_to_run() = nullptr; }
    } const if_not_taken;
    const Lending lending(&item.memory);
    item.is_waiting = false;
    item_to_run() = &item;
    item.run(item.arguments);
  }

  sofie_workspace& home_;
  Item items_[most_items];
  Buffer calls_[most_items];
  Kept* rooms_[most_items];
  size_t places_ = 0, waiting_ = 0, rows_ = 0;
};

}  // namespace
}  // namespace sofie_runtime
