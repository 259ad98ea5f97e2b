/* vif-locked's rules, as a library. */

#include "rules.h"

const unsigned long allowed_bytes = sizeof(struct allowed);

bool passes(const struct allowed *allowed, const __u8 *data, __u32 copied, __u32 len,
	    __u32 checksum, bool gso)
{
	struct frame frame = { data, data + copied, len, checksum, gso };

	return check_frame(allowed, &frame);
}
