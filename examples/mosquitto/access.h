/* Keeps copies from reaching clients that could not read the original.
 *
 * The broker checks a copy's readers against the copy's topic alone. A plugin can neither ask whether a client may
 * read another topic, nor see a listener's mount_point. So unless every client may read every topic, a rule may copy
 * only from topics that it names, which is the operator's word that the copy's readers may see them. */
#ifndef ACCESS_H
#define ACCESS_H

#include <xsieve.h>

#include "config.h"

/* Why some client may be kept from some topic, as a clause for the log, or NULL if none is. */
const char *access_restriction(const struct config *config);

/* Whether the expression is proved to match only on topics that it spells out: whole, as in $topic = 'a/b', or by
 * their first levels, as in starts-with($topic, 'a/'). */
bool access_names_source(const char *xpath, const xsieve_namespace *namespaces, size_t namespace_count);

#endif
