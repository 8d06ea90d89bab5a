/*
 * Keeps the libraries that the default screen does not use apart from the rest. The kernel maps the
 * neighbours of each page that is read, so mixing the two would add to the screen's memory.
 */
SECTIONS {
    .on_demand.text : {
        *libpfm.a:*(.text .text.*)
        *libmicrohttpd.a:*(.text .text.*)
        *libarchive.a:*(.text .text.*)
        *libbpf.a:*(.text .text.*)
        *libdw.a:*(.text .text.*)
        *libelf.a:*(.text .text.*)
        *libsupc++.a:*(.text .text.*)
    }
} INSERT AFTER .fini;

SECTIONS {
    .on_demand.rodata : {
        *libpfm.a:*(.rodata .rodata.*)
        *libmicrohttpd.a:*(.rodata .rodata.*)
        *libarchive.a:*(.rodata .rodata.*)
        *libbpf.a:*(.rodata .rodata.*)
        *libdw.a:*(.rodata .rodata.*)
        *libelf.a:*(.rodata .rodata.*)
        *libsupc++.a:*(.rodata .rodata.*)
    }
} INSERT AFTER .rodata;
