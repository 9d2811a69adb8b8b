MEMORY {
    FLASH (rx) : ORIGIN = 0x00001000, LENGTH = 32764K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 1M
}
stack_bytes = 256K; /* an edited core may keep large arrays there */
INCLUDE sections.ld
