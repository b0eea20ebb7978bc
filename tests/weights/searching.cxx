// Prints what a model gives for 1, which is its one weight. It goes to the folder of its first argument beforehand.
// The model is linked in, or else a plug-in for each further argument, all opened before that change of folder.
#include <dlfcn.h>
#include <sofie/model.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#ifdef LINKED
#include "net.hxx"

int main(int, char** words) try {
  if (chdir(words[1]) != 0) return 1;
  const float x = 1;
  std::printf("%g\n", sofie::net::Session(words[2] ? words[2] : "").infer(&x)[0]);
} catch (const std::exception& error) {
  std::puts(error.what());
}
#else
int main(int count, char** words) {
  const sofie_descriptor* models[8];
  for (int i = 2; i < count; ++i) {
    models[i] = reinterpret_cast<decltype(&sofie_plugin)>(dlsym(dlopen(words[i], RTLD_NOW), "sofie_plugin"))();
  }
  if (chdir(words[1]) != 0) return 1;
  for (int i = 2; i < count; ++i) {
    sofie_session* session;
    const bool is_told = std::getenv("TELL_PATH");
    if (sofie_error* error = is_told ? models[i]->open_beside(words[i], &session) : models[i]->open("", &session)) {
      std::puts(error->message);
      continue;
    }
    float x = 1, y;
    const void* inputs[] = {&x};
    void* outputs[] = {&y};
    if (models[i]->run(session, nullptr, nullptr, inputs, outputs, 0)) return 1;
    std::printf("%g\n", y);
  }
}
#endif
