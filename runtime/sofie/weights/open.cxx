// The build rules compile this once, put the object in each model's library, and define SOFIE_LINKED_LOADER for the
// model.
#include "sofie/weights/open.hxx"

// Weak, as a program may have many such libraries.
[[gnu::weak]] void sofie_runtime::open_with_linked_code(const Origin& origin, const Expected& expected,
                                                        Contents& contents) {
  open_weights(origin, expected, contents);
}
