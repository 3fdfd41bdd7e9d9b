// SPDX-License-Identifier: MIT
/*
 * An ODPU for a QEMU guest, behind an ivshmem-doorbell device. The guest's RAM is a file that both
 * processes map. Each line of standard input names a fault to inject, and is answered; its end ends
 * the process.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "compiler/isa/isa.h"
#include "tools/device/model.h"
#include "uapi/odpu_registers.h"

#define MAX_BANKS 4
/* The guest rings a peer by writing its number, shifted. The real doorbell takes 0. */
#define MODEL_PEER 0
#define GUEST_PEER 1

struct bank {
	uint64_t address, bytes;
	uint8_t *data;
};

struct guest {
	struct bank banks[MAX_BANKS];
	int bank_count;
	uint32_t *control;
	int doorbell, interrupt;
};

volatile uint32_t *guest_control_region(const struct guest *guest)
{
	return guest->control;
}

uint8_t *guest_memory(const struct guest *guest, uint64_t address, size_t bytes)
{
	for (int i = 0; i < guest->bank_count; i++) {
		const struct bank *bank = &guest->banks[i];
		uint64_t offset = address - bank->address;

		if (offset < bank->bytes && bytes <= bank->bytes - offset)
			return bank->data + offset;
	}
	return NULL;
}

void guest_interrupt(const struct guest *guest)
{
	if (eventfd_write(guest->interrupt, 1))
		err(1, "cannot interrupt the guest");
}

static void *map_shared(int fd, uint64_t offset, uint64_t bytes)
{
	void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

	if (data == MAP_FAILED)
		err(1, "cannot map shared memory");
	return data;
}

static uint64_t parse_number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (end == text || *end)
		errx(2, "\"%s\" is not a number", text);
	return value;
}

/* The banks follow one another in the file. */
static void map_banks(struct guest *guest, int fd, char **words, int count)
{
	uint64_t offset = 0;

	for (; guest->bank_count < count; words += 2) {
		struct bank *bank = &guest->banks[guest->bank_count++];

		bank->address = parse_number(words[0]);
		bank->bytes = parse_number(words[1]);
		bank->data = map_shared(fd, offset, bank->bytes);
		offset += bank->bytes;
	}
}

/* A message of the ivshmem server protocol: a number and, unless it is negative, a descriptor. */
static void send_message(int socket, int64_t number, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	uint64_t payload = htole64(number);
	struct iovec vector = { &payload, sizeof(payload) };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };

	if (fd >= 0) {
		struct cmsghdr *header = (struct cmsghdr *)control;

		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		header->cmsg_len = CMSG_LEN(sizeof(fd));
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	}
	if (sendmsg(socket, &message, MSG_NOSIGNAL) != sizeof(payload))
		err(1, "cannot write to QEMU");
}

static struct model *connect_model(struct guest *guest, const struct odpu_config *config,
				   int socket)
{
	int memory = memfd_create("odpu-control", 0);
	struct model *model;

	guest->doorbell = eventfd(0, 0);
	guest->interrupt = eventfd(0, 0);
	if (memory < 0 || guest->doorbell < 0 || guest->interrupt < 0 ||
	    ftruncate(memory, ODPU_CONTROL_REGION_BYTES))
		err(1, "cannot create the device");
	guest->control = map_shared(memory, 0, ODPU_CONTROL_REGION_BYTES);
	model = model_create(config, guest);
	if (!model)
		errx(1, "cannot create the model");

	send_message(socket, 0, -1); /* the protocol's version */
	send_message(socket, GUEST_PEER, -1);
	send_message(socket, -1, memory);
	send_message(socket, MODEL_PEER, guest->doorbell);
	send_message(socket, GUEST_PEER, guest->interrupt);
	close(memory);
	return model;
}

static void serve(const struct guest *guest, struct model *model)
{
	struct pollfd sources[] = { { guest->doorbell, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
	char line[64];
	eventfd_t rings;

	/* A buffer would hide lines from poll(). */
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (;;) {
		if (poll(sources, 2, -1) < 0 && errno != EINTR)
			err(1, "cannot wait");
		if (sources[0].revents && !eventfd_read(guest->doorbell, &rings))
			model_doorbell(model);
		if (!sources[1].revents)
			continue;
		if (!fgets(line, sizeof(line), stdin))
			return;
		line[strcspn(line, "\n")] = '\0';
		puts(model_inject(model, line) ? "ok" : "unknown fault");
	}
}

int main(int argc, char **argv)
{
	/* The model's threads use it until the process ends. */
	static struct guest guest;
	const struct odpu_config *config;

	if (argc < 6 || argc % 2 || argc > 4 + 2 * MAX_BANKS)
		errx(2, "usage: %s TARGET SOCKET-FD RAM-FD {ADDRESS BYTES}...", argv[0]);
	config = isa_target_by_name(argv[1]);
	if (!config)
		errx(2, "there is no target \"%s\"", argv[1]);
	map_banks(&guest, (int)parse_number(argv[3]), argv + 4, (argc - 4) / 2);
	serve(&guest, connect_model(&guest, config, (int)parse_number(argv[2])));
	return 0;
}
