/* Opens all the plug-ins that it is given, of which the k-th multiplies by k. test_c_interface.py has their model. */
#include <sofie/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)

static int fails(const sofie_descriptor* model, sofie_error* error, int status, const char* words) {
  const int is_as_expected = error && error->status == status && strstr(error->message, words);
  if (error) model->free_error(error);
  return is_as_expected;
}

static int is(const sofie_tensor* tensor, const char* type, size_t size, size_t rank, int64_t first_extent) {
  return !strcmp(tensor->type, type) && tensor->element_size == size && tensor->rank == rank &&
         tensor->extents[0] == first_extent;
}

static void check_description(const sofie_descriptor* model) {
  CHECK(model->version == 1 && model->size == sizeof *model);
  CHECK( !strcmp(model->name, "sofie::net") && !model->is_random && !model->run_doubles);
  CHECK(model->size_count == 2 && model->input_count == 3 && model->output_count == 2);
  CHECK(!strcmp(model->size_names[SOFIE_SIZE(model->inputs[2].extents[0])], "M"));
  CHECK(is(&model->inputs[0], "float32", 4, 2, SOFIE_SIZE(0)) && model->inputs[0].extents[1] == 2);
  CHECK(is(&model->inputs[1], "bool", 1, 1, SOFIE_SIZE(0)) && !strcmp(model->inputs[1].name, "keep"));
  CHECK(is(&model->outputs[0], "float32", 4, 2, SOFIE_FROM_DATA));
  CHECK(is(&model->outputs[1], "int64", 8, 1, SOFIE_FROM_SIZES));
  CHECK(model->outputs[1].name_length == 3 && !memcmp(model->outputs[1].name, "a\0b", 4));
}

static void check_calls(const sofie_descriptor* model, float factor, sofie_array* kept, sofie_workspace* scratch) {
  sofie_session* session;
  CHECK(fails(model, model->open("missing", &session), SOFIE_FAILED, "missing"));
  CHECK(!model->open(NULL, &session) && strlen(model->isa(session)) > 0);

  size_t sizes[] = {3, 2};
  sofie_shape shapes[2];
  CHECK(!model->output_shapes(sizes, shapes) && shapes[0].rank == 2 && shapes[0].extents[0] == 0);
  CHECK(shapes[1].rank == 1 && shapes[1].extents[0] == 2);

  const float x[] = {1, 2, 3, 4, 5, 6};
  const unsigned char keep[] = {1, 0, 1};
  int64_t picks[] = {2, 1}, shares[2];
  const void* inputs[] = {x, keep, picks};
  void* outputs[] = {kept, shares};
  CHECK(!model->run(session, NULL, sizes, inputs, outputs, 0) && shares[0] == 3 && shares[1] == 4);
  const float* const rows = kept->data;
  CHECK(kept->shape.rank == 2 && kept->shape.extents[0] == 2 && rows[0] == factor && rows[3] == 6 * factor);

  picks[0] = 3;
  CHECK(fails(model, model->run(session, NULL, sizes, inputs, outputs, 0), SOFIE_OUT_OF_RANGE, "index 3"));
  picks[0] = 0;
  CHECK(fails(model, model->run(session, NULL, sizes, inputs, outputs, 0), SOFIE_DOMAIN_ERROR, "by zero"));
  picks[0] = 1;
  void (*const filled_by)(sofie_workspace*) = scratch->release;
  CHECK(!model->run(session, scratch, sizes, inputs, outputs, 0) && kept->data == rows && rows[0] == factor);
  CHECK(scratch->release != filled_by);
  sizes[1] = 3;
  CHECK(fails(model, model->output_shapes(sizes, shapes), SOFIE_INVALID_ARGUMENT, "input 'picks'"));
  sizes[0] = (size_t)1 << 60;
  CHECK(fails(model, model->run(session, NULL, sizes, inputs, outputs, 0), SOFIE_TOO_LARGE, "input 'x'"));
  model->close(session);
}

int main(int count, char** paths) {
  sofie_array kept = {0}; /* One model after another fills it. */
  sofie_workspace scratch = {0};
  for (int k = 1; k < count; ++k) {
    sofie_library library;
    CHECK(!sofie_open_library(&library, "missing.so") && strstr(library.message, "missing.so: No such file"));
    CHECK(dlopen(paths[k], RTLD_NOW | RTLD_GLOBAL) && sofie_open_library(&library, paths[k]));
    check_description(library.model);
    check_calls(library.model, (float)k, &kept, &scratch);
    sofie_close_library(&library);
    puts(paths[k]);
  }
  kept.release(&kept);
  scratch.release(&scratch);
  CHECK(!kept.release && !scratch.release);
}
