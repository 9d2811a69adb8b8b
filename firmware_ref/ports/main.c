/* Start-up and the main loop of every bare-metal board. */
#include "board.h"
#include "hopfixed_protocol.h"

#if HF_LINKED_NETWORK
#include "network.h"
#endif

extern uint32_t data_source[], data_start[], data_end[], bss_end[], ram_end[]; /* from sections.ld */

static hf_device device;

void start(void)
{
    volatile uint32_t *word = data_start;
    for (const uint32_t *source = data_source; word < data_end;)
        *word++ = *source++;
    while (word < bss_end)
        *word++ = 0;

    hf_port port = {board_name, board_write, bss_end, (uint32_t)(ram_end - bss_end), NULL, 0};
#if HF_LINKED_NETWORK
    port.image = network_image;
    port.image_words = NETWORK_IMAGE_WORDS;
#endif
    board_init();
    hf_start(&device, &port);
    for (;;)
        hf_receive(&device, board_read());
}
