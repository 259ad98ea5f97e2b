"""The data file that puts functions in components."""

import pytest

from xenoprof import XenoprofError
from xenoprof.components import Components, standard
from xenoprof.symbols import Symbol

# Names from Xen and Debian's Linux, as xen:NAME, NAME or MODULE:NAME.
EXAMPLES = {
    "driver": "virtio_net:start_xmit mlx5_core:mlx5e_xmit __netif_receive_skb_core.constprop.0",
    "buffer management": "__alloc_skb napi_consume_skb kmem_cache_free __pfx_skb_release_data",
    "bridge": "bridge:maybe_deliver openvswitch:masked_flow_lookup",
    "backend": "xen_netback:xenio_deliver xenvif_tx_action.cold",
    "event operations": "xen:evtchn_send xen:xenio_evtchn_sent __evtchn_fifo_handle_events",
    "domain copy": "xen:memcpy xen:_set_status.isra.0 xen:xenio_grants_copied gnttab_batch_copy",
    "frontend": "xen_netfront:xennet_poll",
    "TCP/IP": "tcp_v4_rcv __sys_recvfrom skb_checksum tcp_bbr:bbr_main",
    "user copy": "rep_movs_alternative copy_user_generic_string __skb_datagram_iter",
    "application": "[user]",
    "scheduling": "xen:csched2_schedule xen:xenio_enter __schedule",
    "exits": "xen:svm_vmexit_handler xen:x86emul_decode xen:pv_hypercall xen_hypercall_pv",
    "page walks": "xen:guest_walk_tables_4_levels xen:p2m_pt_get_entry xen:hvm_translate_get_page",
    "event injection": "xen:svm_intr_assist xen:vlapic_set_irq xen:hvm_assert_evtchn_irq",
    "system calls": "entry_SYSCALL_64 do_select",
    "timers": "xen:set_timer xen:get_s_time_fixed pvclock_clocksource_read_nowd",
    "locks": "xen:_spin_lock _raw_spin_lock __raw_callee_save___pv_queued_spin_unlock",
    "other": "memcpy rt_mutex_lock ext4:ext4_readdir [unknown]",
}


@pytest.mark.parametrize("component", EXAMPLES)
def test_real_names(component):
    for example in EXAMPLES[component].split():
        where, _, name = example.rpartition(":")
        symbol = Symbol(name, None if where in ("", "xen") else where)
        assert standard().of(symbol, in_xen=where == "xen") == component, example


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "c.conf").write_text(text)
        return Components(tmp_path / "c.conf")

    return write_and_load


def test_a_module_wins_and_then_the_longest_pattern(load):
    text = "[driver]\nlinux: a* abc*\r\n[bridge] # why\nlinux: ab* abc\n[backend]\nmodule: m"
    mapping = load(text)
    symbols = [*map(Symbol, ["ax", "abx", "abcx", "abc", "xa"]), Symbol("abc", "m")]
    found = [mapping.of(symbol, in_xen=False) for symbol in symbols]
    assert found == ["driver", "bridge", "driver", "bridge", "other", "backend"]
    assert mapping.of(Symbol("abc"), in_xen=True) == "other"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n[drivers]", "line 2: .drivers. is not a component"),
        ("xen: memcpy", "line 1: a .component. must come first"),
        ("[driver]\n# note\nkernel: a", "line 3: expected"),
        ("[driver]\nlinux:", "line 2: expected"),
        ("[driver]\nmodule: xen-netback", "line 2: xen-netback can match nothing"),
        ("[driver]\nlinux: a; b", "line 2: a; can match nothing"),
        ("[driver]\nlinux: __alloc_skb", "line 2: __alloc_skb can match nothing"),
        ("[driver]\nxen: a\n[other]\nxen: a", "line 4: a is already under .driver."),
    ],
)
def test_a_bad_line_is_named(load, text, message):
    with pytest.raises(XenoprofError, match=f"/c.conf: {message}"):
        load(text)
