/* A host that loads the library, and unloads it while a thread that used it lives on. */
#define _GNU_SOURCE

#include <assert.h>
#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xsieve.h>

#define CALL(function) (__extension__(__typeof__(&function)) dlsym(library, #function))

static size_t allocated(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static int count_threads(const char *prefix) {
  glob_t found;
  int count = 0;
  assert(glob("/proc/self/task/*/comm", 0, NULL, &found) == 0);
  for (size_t index = 0; index < found.gl_pathc; index++) {
    char name[32];
    FILE *file = fopen(found.gl_pathv[index], "r");
    if (!file) continue;
    count += fgets(name, sizeof name, file) && strncmp(name, prefix, strlen(prefix)) == 0;
    fclose(file);
  }
  globfree(&found);
  return count;
}

/* A thread that has been joined may be listed for a moment longer. */
static void assert_no_thread_is_left(void) {
  for (int tries = 0; count_threads("xsieve-"); tries++) {
    assert(tries < 5000);
    usleep(1000);
  }
}

static void shard_workers_end_with_the_engine(void *library, int cores) {
  xsieve_engine *engine = CALL(xsieve_engine_new_with)(&(xsieve_options){.shards = 2}, sizeof(xsieve_options));
  xsieve_matcher *matcher = CALL(xsieve_matcher_new)(engine);
  const uint32_t *ids;
  size_t count;
  for (uint32_t id = 0; id < 1000; id++) {
    char xpath[32];
    sprintf(xpath, "/a/b%u", (unsigned)id);
    assert(CALL(xsieve_add)(engine, id, xpath) == XSIEVE_OK);
  }
  CALL(xsieve_engine_free)(engine);
  assert(CALL(xsieve_match)(matcher, "<a><b7/></a>", 12, &ids, &count) == XSIEVE_OK && count == 1);
  assert(count_threads("xsieve-shard") == (cores > 1 ? 2 : 0));
  CALL(xsieve_matcher_free)(matcher);
  assert_no_thread_is_left();
}

static int usable_cores;

static void *use_and_unload(void *path) {
  void *library = dlopen(path, RTLD_NOW);
  assert(library);
  size_t before = allocated(), count;
  const uint32_t *ids;
  xsieve_engine *engine = CALL(xsieve_engine_new)();
  xsieve_matcher *matcher = CALL(xsieve_matcher_new)(engine);
  /* Changes between matches start the background thread. */
  for (uint32_t id = 0; id < 5000; id++) {
    char xpath[32];
    sprintf(xpath, "/a = %u", (unsigned)id);
    assert(CALL(xsieve_add)(engine, id, xpath) == XSIEVE_OK);
    assert(CALL(xsieve_match)(matcher, "<a>0</a>", 8, &ids, &count) == XSIEVE_OK && count == 1);
  }
#ifndef SANITIZED /* The sanitizer's allocator keeps no such count. */
  assert(allocated() > before + 5000 * sizeof "/a = 0");
#else
  (void)before;
#endif
  assert(CALL(xsieve_add)(engine, 0, "/a") == XSIEVE_ID_IN_USE);
  CALL(xsieve_engine_free)(engine);
  CALL(xsieve_matcher_free)(matcher);
  assert_no_thread_is_left();
  shard_workers_end_with_the_engine(library, usable_cores);
  assert(dlclose(library) == 0);
  return NULL;
}

int main(int argc, char **argv) {
  assert(argc == 3);
  usable_cores = atoi(argv[2]);
  struct sigaction before[32], after;
  for (int number = 1; number < 32; number++) sigaction(number, NULL, &before[number]);

  pthread_t thread;
  for (int round = 0; round < 2; round++)
    assert(pthread_create(&thread, NULL, use_and_unload, argv[1]) == 0 && pthread_join(thread, NULL) == 0);

  for (int number = 1; number < 32; number++)
    assert(sigaction(number, NULL, &after) == 0 && after.sa_handler == before[number].sa_handler);
  int status;
  if (fork() == 0) _exit(0); /* The library has fork handlers. */
  assert(wait(&status) > 0 && status == 0);
  return 0;
}
