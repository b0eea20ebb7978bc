// What a ragged call adds to glue.hxx.

// A column of sizes holds a number for each item, or a collection as long as that number.
template <class Column>
SOFIE_GLUE std::size_t size_of_item(const Column& column, std::size_t item) {
  using Value = std::decay_t<decltype(column[item])>;
  if constexpr (std::is_arithmetic_v<Value>) {
    static_assert(std::is_integral_v<Value>, "A column in `each` must hold integers or collections. Cast it.");
    if (column[item] < Value{0})
      fail("item " + std::to_string(item) + " has a negative size. Check the column in `each`.");
    return column[item];
  } else {
    return std::size(column[item]);
  }
}

template <class... Columns>
SOFIE_GLUE std::size_t count_items(const Columns&... columns) {
  static_assert(!(std::is_arithmetic_v<Columns> || ...), "A column in `each` needs an element for each item.");
  return length(columns...);
}

// An input or an output, with one item's rows after another's.
template <class T>
struct Pieces {
  ROOT::RVec<std::size_t> starts;  // in rows
  std::size_t width = 0;
  ROOT::RVec<T> values;

  SOFIE_GLUE explicit Pieces(std::size_t items) : starts(1, 0) { starts.reserve(items + 1); }
  SOFIE_GLUE void add(std::size_t rows, std::size_t row_width) {
    constexpr std::size_t most = std::size_t{1} << 31;  // An RVec holds no more.
    if (rows >= most || (starts.back() + rows) * row_width >= most) fail("the items are too large. Check `each`.");
    starts.push_back(starts.back() + rows);
    width = row_width;
  }
  SOFIE_GLUE void make_room() { values.resize(starts.back() * width); }
  SOFIE_GLUE std::size_t items() const { return starts.size() - 1; }
  SOFIE_GLUE std::size_t rows(std::size_t item) const { return starts[item + 1] - starts[item]; }
  SOFIE_GLUE T* at(std::size_t item) { return values.data() + starts[item] * width; }
};

template <class Column>
constexpr bool is_nested() {
  if constexpr (std::is_arithmetic_v<Column>) {
    return false;
  } else {
    return !std::is_arithmetic_v<std::decay_t<decltype(std::declval<const Column&>()[0])>>;
  }
}

[[noreturn]] inline void fail_length(const char* input, std::size_t column, const std::string& part, std::size_t found,
                                     std::size_t needed) {
  fail("column " + std::to_string(column) + " of " + input + " has " + std::to_string(found) + part + ", where " +
       std::to_string(needed) + " are needed. Check it against the columns in `each`.");
}

// The column has a collection for each item, or all their values one after another, or one number for all.
template <bool FeaturesLast, class T, class Column>
SOFIE_GLUE void gather_column(const char* input, Pieces<T>& to, std::size_t feature, const Column& column) {
  constexpr bool by_item = is_nested<Column>();
  if constexpr (!std::is_arithmetic_v<Column>) {
    const std::size_t needed = by_item ? to.items() : to.starts.back();
    if (std::size(column) != needed)
      fail_length(input, feature, by_item ? " items" : " values", std::size(column), needed);
  }
  for (std::size_t item = 0; item < to.items(); ++item) {
    const std::size_t rows = to.rows(item), step = FeaturesLast ? to.width : 1, start = to.starts[item];
    T* const first = to.at(item) + feature * (FeaturesLast ? 1 : rows);
    if constexpr (by_item) {
      const auto& own = column[item];
      if (std::size(own) != rows)
        fail_length(input, feature, " values in item " + std::to_string(item), std::size(own), rows);
      for (std::size_t row = 0; row < rows; ++row) first[row * step] = element<T>(input, own, row);
    } else {
      for (std::size_t row = 0; row < rows; ++row) first[row * step] = element<T>(input, column, start + row);
    }
  }
}

template <bool FeaturesLast, class T, class... Columns>
SOFIE_GLUE void gather_items(const char* input, Pieces<T>& to, const Columns&... columns) {
  to.make_room();
  std::size_t feature = 0;
  [[maybe_unused]] const int done[] = {(gather_column<FeaturesLast>(input, to, feature++, columns), 0)...};
}

template <class T>
SOFIE_GLUE ROOT::RVec<ROOT::RVec<T>> nested(Pieces<T>& pieces) {
  ROOT::RVec<ROOT::RVec<T>> all(pieces.items());
  for (std::size_t item = 0; item < all.size(); ++item) all[item].assign(pieces.at(item), pieces.at(item + 1));
  return all;
}

template <class T>
SOFIE_GLUE ROOT::RVec<ROOT::RVec<T>> nested(std::vector<Growing<T>>& grown) {
  ROOT::RVec<ROOT::RVec<T>> all(grown.size());
  for (std::size_t item = 0; item < all.size(); ++item) all[item] = result<false>(grown[item]);
  return all;
}
