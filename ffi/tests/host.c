/* A host that loads the library, and unloads it while a thread that used it lives on. */
#define _GNU_SOURCE

#include <assert.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xsieve.h>

#define CALL(function) (__extension__(__typeof__(&function)) dlsym(library, #function))

static size_t allocated(void) {
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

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
  assert(allocated() > before + 5000 * sizeof "/a = 0");
  assert(CALL(xsieve_add)(engine, 0, "/a") == XSIEVE_ID_IN_USE);
  CALL(xsieve_engine_free)(engine);
  CALL(xsieve_matcher_free)(matcher);
  assert(dlclose(library) == 0);
  return NULL;
}

int main(int argc, char **argv) {
  assert(argc == 2);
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
