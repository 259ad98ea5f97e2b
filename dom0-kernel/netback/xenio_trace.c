// SPDX-License-Identifier: GPL-2.0-only
/*
 * The file in debugfs behind `xenio trace`.
 *
 * Writing a request starts the sampler, and closing the file stops it, so it
 * cannot outlive its reader. A read gives the number of samples lost so far, as
 * a u64, and then whole records. It never waits: a wake-up for each record would
 * change the times that are being measured.
 *
 * Locking: xenio_trace_mutex serialises starting, reading and stopping. The
 * fifo then has one reader and one writer at a time, and needs no more.
 */

#include "xenio_trace.h"

#include <linux/debugfs.h>
#include <linux/kfifo.h>
#include <linux/vmalloc.h>

#define XENIO_TRACE_RECORDS	16384

static struct xenio_trace {
	u64	lost;
	DECLARE_KFIFO(records, struct xenio_trace_record, XENIO_TRACE_RECORDS);
} *xenio_trace;

static DEFINE_MUTEX(xenio_trace_mutex);
static struct dentry *xenio_trace_file;

void xenio_trace_lose(void)
{
	WRITE_ONCE(xenio_trace->lost, xenio_trace->lost + 1);
}

void xenio_trace_emit(const struct xenio_trace_record *record)
{
	if (!kfifo_put(&xenio_trace->records, *record))
		xenio_trace_lose();
}

static int xenio_trace_start(const struct xenio_trace_request *request)
{
	int err;

	if (xenio_trace)
		return -EBUSY;

	xenio_trace = vzalloc(sizeof(*xenio_trace));
	if (!xenio_trace)
		return -ENOMEM;
	INIT_KFIFO(xenio_trace->records);

	err = xenio_sample_start(request);
	if (err) {
		vfree(xenio_trace);
		xenio_trace = NULL;
	}

	return err;
}

static ssize_t xenio_trace_write(struct file *file, const char __user *buf,
				 size_t count, loff_t *ppos)
{
	struct xenio_trace_request request;
	int err;

	if (count != sizeof(request))
		return -EPROTO;
	if (copy_from_user(&request, buf, count))
		return -EFAULT;
	if (request.version != XENIO_TRACE_VERSION)
		return -EPROTO;
	if (!request.every || request.every > XENIO_TRACE_EVERY_MAX)
		return -EINVAL;

	mutex_lock(&xenio_trace_mutex);
	err = xenio_trace_start(&request);
	if (!err)
		file->private_data = xenio_trace;
	mutex_unlock(&xenio_trace_mutex);

	return err ?: count;
}

static ssize_t xenio_trace_read(struct file *file, char __user *buf,
				size_t count, loff_t *ppos)
{
	const size_t header = sizeof(xenio_trace->lost);
	unsigned int copied = 0;
	int err;

	mutex_lock(&xenio_trace_mutex);
	if (!file->private_data || count < header)
		err = -EINVAL;
	else if (put_user(READ_ONCE(xenio_trace->lost), (u64 __user *)buf))
		err = -EFAULT;
	else
		err = kfifo_to_user(&xenio_trace->records, buf + header,
				    count - header, &copied);
	mutex_unlock(&xenio_trace_mutex);

	return err ?: header + copied;
}

static int xenio_trace_release(struct inode *inode, struct file *file)
{
	if (!file->private_data)
		return 0;

	mutex_lock(&xenio_trace_mutex);
	xenio_sample_stop();
	vfree(xenio_trace);
	xenio_trace = NULL;
	mutex_unlock(&xenio_trace_mutex);

	return 0;
}

static const struct file_operations xenio_trace_fops = {
	.owner		= THIS_MODULE,
	.open		= nonseekable_open,
	.write		= xenio_trace_write,
	.read		= xenio_trace_read,
	.release	= xenio_trace_release,
};

/* Call once the module cannot fail to load: a trace would outlive it. */
void __init xenio_trace_init(void)
{
	xenio_trace_file = debugfs_create_file("xenio-trace", 0600, NULL, NULL,
					       &xenio_trace_fops);
}

void xenio_trace_exit(void)
{
	debugfs_remove(xenio_trace_file);
}
