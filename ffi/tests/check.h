#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xsieve.h>

#define CHECK(condition)                                                                                               \
  do {                                                                                                                 \
    if (!(condition)) {                                                                                                \
      fprintf(stderr, "%s:%d: %s (last error: %s)\n", __FILE__, __LINE__, #condition, xsieve_last_error());            \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

#define OK(call) CHECK((call) == XSIEVE_OK)
#define FAILS(call, status, cause) CHECK((call) == (status) && strstr(xsieve_last_error(), cause))
#define MISUSE(call, cause) FAILS(call, XSIEVE_BAD_ARGUMENT, cause)
#define STATUS_OF(constructor) ((constructor) ? XSIEVE_OK : xsieve_last_error_status())
#define REFUSED(constructor, cause) MISUSE(STATUS_OF(constructor), cause)
