// Opens a weights file and checks that it is whole and belongs to the model. See docs/reference/weights-format.md.
#pragma once

#include "sofie/weights/read_metadata.hxx"

namespace sofie_runtime {
namespace {

SOFIE_UNOPTIMISED inline bool refuse_foreign(Contents& contents) {
  bool is_roots = contents.count > 0;
  for (const StoredTensor* each = contents.tensors; each != contents.tensors + contents.count; ++each) {
    is_roots = is_roots && each->name.size >= 7 && std::memcmp(each->name.data, "tensor_", 7) == 0;
  }
  if (!is_roots) return refuse(contents, "it was not written by sofiegen");
  return refuse(contents, "this is a weight file of ROOT's SOFIE",
                "Convert it with sofiegen weights MODEL --initializers FILE -o NEW.safetensors");
}

SOFIE_UNOPTIMISED inline bool check_identity(Contents& contents, const Header& header, const Expected& expected) {
  constexpr const char* same_model = "Generate the code from the same model as the weights";
  const auto& own = expected.identity;
  const bool is_first = equals(header["sofie.format"], "1");
  if (header["sofie.format"].size == 0) return refuse_foreign(contents);
  if (!is_first && !equals(header["sofie.format"], "2")) {
    return refuse(contents, "its format version is not one that this code reads", "Generate with a newer sofiegen");
  }
  if (!equals(header["sofie.signature"], is_first ? expected.signature_in_format_1 : own.signature)) {
    return refuse(contents, "it holds the weights of another architecture", same_model);
  }
  if (is_first) return true;
  if (!equals(header["sofie.interface"], own.interface)) {
    return refuse(
        contents,
        "it was trained with other inputs, features, categories, outputs or classes, or with them in another order",
        same_model);
  }
  if (equals(header["sofie.sorted_sizes"], own.sorted_sizes) && !equals(header["sofie.sizes"], own.sizes)) {
    return refuse(contents, "it was trained with the axes of an input in another order", same_model);
  }
  return true;
}

SOFIE_UNOPTIMISED inline bool read_data(WeightsBytes& bytes, size_t start, const Text& crc32) {
  Contents& contents = bytes.contents;
  const StoredTensor *const first = contents.tensors, *const last = first + contents.count;
  size_t size = 0;
  for (const StoredTensor* each = first; each != last; ++each) size = size < each->end ? each->end : size;
  if (!bytes.reach(start + size, "it is cut short")) return false;
  contents.data = bytes.data + start;

  const Checksum checksum;
  std::uint32_t found = 0;
  for (const StoredTensor* each = first; each != last; ++each) {
    const size_t from = each->start;
    while (each + 1 != last && each[1].start == each->end) ++each;  // One long run is quicker than many.
    found = checksum.of(contents.data + from, each->end - from, found);
  }
  return is_checksum(crc32, found) || refuse(contents, "it is damaged: its checksum is wrong");
}

// Exporters number the weights anew each time. Both lists name them in the order of their use.
SOFIE_UNOPTIMISED inline void rename_tensors(Contents& contents, const Text& stored_names, const char* own_names) {
  const size_t length = std::strlen(own_names);
  if (!resize(contents, contents.names_memory, length)) return;
  char* const copy = static_cast<char*>(std::memcpy(contents.names_memory, own_names, length));
  JsonReader stored{contents, stored_names.data, stored_names.data + stored_names.size};
  JsonReader own{contents, copy, copy + length};
  stored.expect('[');
  for (own.expect('['); own.before(']');) {
    const Text name = stored.before(']') ? stored.string() : Text{};
    StoredTensor* const tensor = name.data ? find_tensor(contents, name.data, name.size) : nullptr;
    if (!tensor || tensor->own_name.data) {
      refuse(contents, "its list of weights is damaged");
      return;
    }
    tensor->own_name = own.string();
  }
  stored.expect(']');
  // Two weights may have exchanged their names, so all are found before any is changed.
  for (StoredTensor* each = contents.tensors; each != contents.tensors + contents.count; ++each) {
    if (each->own_name.data) each->name = each->own_name;
  }
  std::qsort(contents.tensors, contents.count, sizeof(StoredTensor), by_name);
}

// The header is checked before anything else is read.
SOFIE_UNOPTIMISED inline void read_contents(WeightsBytes& bytes, const Origin& origin, const Expected& expected) {
  Contents& contents = bytes.contents;
  const char* const suffix = origin.kind == Origin::file ? std::strrchr(origin.path, '.') : nullptr;
  if (suffix && std::strcmp(suffix, ".dat") == 0) {
    refuse(contents, "this is a weight file of ROOT's SOFIE",
           "Give the .safetensors file that sofiegen writes; a .dat file is an input of its --initializers option");
    return;
  }
  if (!bytes.open(origin, expected.embedded)) return;
  Header header{};
  const size_t start = read_header(bytes, header);
  if (start == 0 || !check_identity(contents, header, expected)) return;
  // The assembler takes whatever file lies beside the source.
  const Embedded* const copied =
      origin.kind == Origin::own && expected.embedded->checksum ? expected.embedded : nullptr;
  if (copied && !(equals(header["sofie.crc32"], copied->checksum) &&
                  equals(header["sofie.metadata_crc32"], copied->metadata_checksum))) {
    refuse(contents, "the source was compiled beside another training's .weights file",
           "Generate and compile it again");
    return;
  }
  if (!read_data(bytes, start, header["sofie.crc32"]) || equals(header["sofie.format"], "1") ||
      !read_metadata(contents, header))
    return;
  const char* const own_names = expected.identity.weights;
  if (!equals(header["sofie.weights"], own_names)) rename_tensors(contents, header["sofie.weights"], own_names);
}

SOFIE_UNOPTIMISED inline void open_weights(const Origin& origin, const Expected& expected, Contents& contents) {
  WeightsBytes bytes{contents, nullptr, 0, nullptr, 0};
  read_contents(bytes, origin, expected);
  if (bytes.file) std::fclose(bytes.file);
}

}  // namespace
}  // namespace sofie_runtime
