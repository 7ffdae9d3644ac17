// Package startup trims what every command pays before it begins. It is imported for its effect.
package startup

/*
#include <malloc.h>

// Each thread of Go's would otherwise map, trim and protect an arena of its own, for a few bytes.
__attribute__((constructor)) static void one_arena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}
*/
import "C"
