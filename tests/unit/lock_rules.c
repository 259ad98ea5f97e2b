/* vif-locked's rules, as a library. */

#include "rules.h"

struct allowed allowed;
const unsigned long allowed_bytes = sizeof(struct allowed);

bool passes(const struct allowed *lock, const __u8 *data, __u32 copied, __u32 len,
	    __u32 checksum, bool gso)
{
	struct frame frame = { data, data + copied, len, checksum, gso };

	allowed = *lock;

	return check_frame(&frame);
}
