package httplimit

import "net/netip"

// subscriberBits is the least that an IPv6 subscriber is given to choose from.
const subscriberBits = 64

// ipv4Embeddings are the IPv6 ranges whose addresses stand for IPv4 clients. By /64, some
// would give all their clients one quota, and 6to4 would give each client 65,536.
var ipv4Embeddings = []struct {
	within netip.Prefix
	offset int  // of the IPv4 address, in bytes
	mask   byte // that each of its bytes is XORed with
}{
	{netip.MustParsePrefix("64:ff9b::/96"), 12, 0},    // NAT64, RFC 6052
	{netip.MustParsePrefix("::ffff:0:0:0/96"), 12, 0}, // translated, RFC 2765
	{netip.MustParsePrefix("::/96"), 12, 0},           // compatible, RFC 4291
	{netip.MustParsePrefix("2002::/16"), 2, 0},        // 6to4, RFC 3056
	{netip.MustParsePrefix("2001::/32"), 12, 0xff},    // Teredo, RFC 4380
}

// localNAT64 is the range of RFC 8215. Each network chooses where in it the IPv4 address
// goes, so only the whole address is sure to tell clients apart.
var localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48")

// addressKey returns the key that all of one subscriber's addresses share.
func addressKey(addr netip.Addr) string {
	switch addr = embeddedIPv4(addr); {
	case addr.Is4(), localNAT64.Contains(addr):
		return "ip:" + addr.String()
	case addr.Is6():
		return "ip:" + netip.PrefixFrom(addr, subscriberBits).Masked().String()
	default:
		return "ip:unknown"
	}
}

// embeddedIPv4 returns the address that addr stands for, or else addr.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	if !addr.Is6() || addr.IsLoopback() || addr.IsUnspecified() {
		return addr
	}
	for _, e := range ipv4Embeddings {
		if e.within.Contains(addr) {
			b := addr.AsSlice()[e.offset:]
			return netip.AddrFrom4([4]byte{b[0] ^ e.mask, b[1] ^ e.mask, b[2] ^ e.mask, b[3] ^ e.mask})
		}
	}
	return addr
}
