/* Where the plugin stands among the broker's plugins.
 *
 * The broker asks them in turn about access, and stops at the first that grants or denies. After one that grants, this
 * plugin would not be asked, and so could not filter. And if it had no opinion after one that defers, which is how the
 * dynamic security plugin denies by default, the broker would grant. So it takes part only if it comes first. */
#ifndef POSITION_H
#define POSITION_H

#include "config.h"

/* NULL if the plugin is asked first on every listener, and otherwise what is wrong, as a clause for the log. */
const char *position_fault(const struct config *config);

/* A configuration may load the plugin several times, with a rules file for each. Only one runs the filters. */
bool position_is_taken(void);
void position_take(void);

#endif
