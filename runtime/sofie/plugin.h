/* Opens a plug-in by its path. It is C99, and nothing in it throws. Before glibc 2.34, link with -ldl. */
#ifndef SOFIE_PLUGIN_H
#define SOFIE_PLUGIN_H

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model.h"

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

#define SOFIE_LONGEST_PATH 4096

typedef struct sofie_library {
  const sofie_descriptor* model;
  void* handle;
  char message[SOFIE_LONGEST_PATH + 1024]; /* why it could not be opened */
} sofie_library;

/* Gives the plug-in's descriptor, or NULL and a message. It is always that of the file which is at the path now. */
static inline const sofie_descriptor* sofie_open_library(sofie_library* library, const char* path);

/* First close the model's sessions, release its arrays and workspaces, and free its errors. */
static inline void sofie_close_library(sofie_library* library);

/* The rest of this file is private. */

static inline int sofie_refuse_(sofie_library* library, const char* path, const char* cause, const char* remedy) {
  snprintf(library->message, sizeof library->message, "%.4096s: %.800s. %s.", path, cause, remedy);
  sofie_close_library(library);
  return 0;
}

/* dlopen says that another processor's library does not exist, and crashes on one that is cut short. */
static inline int sofie_check_file_(sofie_library* library, const char* path, FILE* file, uint64_t size) {
  Elf64_Ehdr elf;
  Elf64_Phdr segment;
  unsigned whole = 0;
  if (fread(&elf, sizeof elf, 1, file) != 1 || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0) {
    return sofie_refuse_(library, path, "it is not a plug-in", "Make one from the model with sofiegen build");
  }
#if defined(__x86_64__)
  if (elf.e_machine != EM_X86_64) {
    const char* const cause = elf.e_machine == EM_AARCH64 ? "it is built for aarch64" : "it is for another processor";
    return sofie_refuse_(library, path, cause, "Build it for x86-64");
  }
#elif defined(__aarch64__)
  if (elf.e_machine != EM_AARCH64) {
    const char* const cause = elf.e_machine == EM_X86_64 ? "it is built for x86-64" : "it is for another processor";
    return sofie_refuse_(library, path, cause, "Build it for aarch64");
  }
#endif
  if (elf.e_phoff == sizeof elf || fseek(file, (long)elf.e_phoff, SEEK_SET) == 0) {
    while (whole < elf.e_phnum && fread(&segment, sizeof segment, 1, file) == 1 &&
           segment.p_offset + segment.p_filesz <= size) {
      ++whole;
    }
  }
  return whole == elf.e_phnum || sofie_refuse_(library, path, "it is cut short", "Copy or build it again");
}

/* dlopen knows a library by its name, so it would give the old one after the file has been replaced. If the plain
 * name is taken, this spells it with slashes and dots that stand for the very file. */
static inline int sofie_name_file_(char* name, size_t room, const char* path, const struct stat* facts) {
  const char* const slash = strrchr(path, '/');
  const char* const last = slash ? slash + 1 : path;
  size_t length = 0;
  void* namesake;
  if (path[0] != '/') {
    if (!getcwd(name, room)) return 0;
    length = strlen(name);
    name[length++] = '/';
  }
  if (length + strlen(path) + 2 * 64 >= room) return errno = ENAMETOOLONG, 0;
  strcpy(name + length, path);
  if ((namesake = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) != NULL) {
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t bits = ((uint64_t)facts->st_dev * odd + (uint64_t)facts->st_ctime) * odd + (uint64_t)facts->st_ino;
    dlclose(namesake);
    for (length += (size_t)(last - path); bits != 0; bits >>= 1) {
      if (bits & 1) name[length++] = '.';
      name[length++] = '/';
    }
    strcpy(name + length, last);
  }
  return 1;
}

/* The threads of OpenMP and of SYCL outlive the plug-in that has loaded them, so their code must stay. */
static inline void sofie_keep_needed_libraries_(const struct link_map* plugin) {
  const Elf64_Dyn* entry;
  uintptr_t names = 0;
  for (entry = plugin->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
  }
  if (names < plugin->l_addr) names += plugin->l_addr; /* Not every loader relocates it. */
  for (entry = plugin->l_ld; entry->d_tag != DT_NULL; ++entry) {
    const int flags = RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE;
    void* const needed = entry->d_tag == DT_NEEDED ? dlopen((const char*)(names + entry->d_un.d_val), flags) : NULL;
    if (needed) dlclose(needed);
  }
}

static inline void sofie_close_library(sofie_library* library) {
  if (library->handle) {
    sofie_keep_needed_libraries_((const struct link_map*)library->handle); /* So it is in glibc and in musl. */
    dlclose(library->handle);
  }
  library->handle = NULL;
  library->model = NULL;
}

static inline int sofie_load_(sofie_library* library, const char* path, const struct stat* facts) {
  char name[SOFIE_LONGEST_PATH], cause[128];
  const sofie_descriptor* (*entry)(void);
  void* symbol;
  if (!sofie_name_file_(name, sizeof name, path, facts)) {
    return sofie_refuse_(library, path, strerror(errno), "Give the plug-in's full path");
  }
  if ((library->handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) == NULL) {
    const char* const error = dlerror();
    const size_t own = strncmp(error, name, strlen(name)) == 0 && error[strlen(name)] == ':' ? strlen(name) + 2 : 0;
    return sofie_refuse_(library, path, error + own, "Build the plug-in for this system, or provide what it lacks");
  }
  if ((symbol = dlsym(library->handle, "sofie_plugin")) == NULL) {
    return sofie_refuse_(library, path, "it is a library, but not a model's plug-in: it has no function sofie_plugin",
                         "Make one with sofiegen build, or compile the model's source with -DSOFIE_PLUGIN");
  }
  memcpy(&entry, &symbol, sizeof entry);
  library->model = entry();
  if (library->model->version == 1) return 1;
  snprintf(cause, sizeof cause, "it has version %d of the C interface, and this program knows only version 1",
           library->model->version);
  return sofie_refuse_(library, path, cause, "Build this program with a newer sofiegen, or the plug-in with an older");
}

static inline const sofie_descriptor* sofie_open_library(sofie_library* library, const char* path) {
  const char* const remedy = "Give the path of a plug-in, as sofiegen build writes it";
  struct stat facts;
  FILE* file = NULL;
  library->model = NULL;
  library->handle = NULL;
  library->message[0] = '\0';
  if (stat(path, &facts) != 0 || (S_ISREG(facts.st_mode) && (file = fopen(path, "rbe")) == NULL)) {
    sofie_refuse_(library, path, strerror(errno), remedy);
  } else if (!file) {
    sofie_refuse_(library, path, "it is not a file", remedy);
  } else {
    if (sofie_check_file_(library, path, file, (uint64_t)facts.st_size)) sofie_load_(library, path, &facts);
    fclose(file);
  }
  return library->model;
}

#ifdef __cplusplus
#pragma GCC diagnostic pop
#endif

#endif
