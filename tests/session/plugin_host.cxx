// Loads 1.so and then 2.so under one name, as after a rebuild, and calls each from a thread that outlives them both.
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>
#include <thread>

#include "support/check.hxx"

template <class Function>
static Function* find(void* plugin, const char* name) {
  CHECK(plugin);
  return reinterpret_cast<Function*>(dlsym(plugin, name));
}

int main() {
  std::thread([] {
    for (const char* built : {"1.so", "2.so"}) {
      std::rename(built, "plugin.so");
      void* const plugin = dlopen("./plugin.so", RTLD_NOW);
      std::printf("%g ", find<float(void*)>(plugin, "score")(nullptr));

      // Another copy of the same library may be handed a Session, and be closed first.
      void* const model = find<void*()>(plugin, "make")();
      if (*built == '1') {
        void* const twin = dlopen("./twin.so", RTLD_NOW);
        for (void* given : std::initializer_list<void*>{model, nullptr, model})
          std::printf("%g ", find<float(void*)>(twin, "score")(given));
        dlclose(twin);
      }
      find<float(void*)>(plugin, "score")(model);  // That Session is never destroyed.
      dlclose(plugin);
      CHECK(!dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD));
    }
  }).join();
}
