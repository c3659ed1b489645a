package httplimit

import (
	"cmp"
	"iter"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/redrally/redrally/internal/kit/errs"
)

// mappedBits is the prefix under which IPv6 writes IPv4 addresses.
const mappedBits = 96

// proxies knows whose word to take for a client's address.
type proxies struct {
	ranges []netip.Prefix
	unix   bool
	header string
}

func newProxies(trusted []string, header string) (proxies, error) {
	p := proxies{header: http.CanonicalHeaderKey(cmp.Or(header, "X-Forwarded-For"))}
	if !isHeaderName(p.header) {
		return proxies{}, errs.Invalidf("Config.ForwardedHeader: %q is not the name of a header", header)
	}
	if header != "" && len(trusted) == 0 {
		return proxies{}, errs.Invalidf("Config.ForwardedHeader is set, but Config.TrustedProxies is empty")
	}
	for _, text := range trusted {
		if text = strings.TrimSpace(text); text == "unix" {
			p.unix = true
			continue
		}
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix = netip.PrefixFrom(addr, addr.BitLen())
		} else if err != nil {
			return proxies{}, errs.Invalidf(`Config.TrustedProxies: %q is not an address, a CIDR range or "unix"`, text)
		}
		if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
		}
		p.ranges = append(p.ranges, prefix)
	}
	return p, nil
}

// client returns the nearest address that is not a trusted proxy's. Each proxy adds
// its peer to the end of the header, so all before that address may be invented.
func (p proxies) client(r *http.Request) netip.Addr {
	addr := parseAddress(r.RemoteAddr)
	if onSocket := !addr.IsValid(); !p.trusts(addr) && (!onSocket || !p.unix) {
		return addr
	}
	for hop := range lastToFirst(r.Header[p.header]) {
		if p.header == "Forwarded" {
			hop = forwardedFor(hop)
		}
		next := parseAddress(hop)
		if !next.IsValid() {
			break // the proxy that wrote this answers for it
		}
		if addr = next; !p.trusts(addr) {
			break
		}
	}
	return addr
}

func (p proxies) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(p.ranges, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// lastToFirst yields the items of a header's comma-separated lines. It pays no heed
// to quotes: an open one from the client must not swallow what a proxy added.
func lastToFirst(lines []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, line := range slices.Backward(lines) {
			for line != "" {
				comma := strings.LastIndexByte(line, ',')
				if item := strings.TrimSpace(line[comma+1:]); item != "" && !yield(item) {
					return
				}
				line = line[:max(comma, 0)]
			}
		}
	}
}

// forwardedFor returns the "for" parameter of one element of a Forwarded header. A
// second one can only have come in through a quoted value, so neither is believed.
func forwardedFor(element string) (node string) {
	for pair := range strings.SplitSeq(element, ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, "for") {
			if node != "" {
				return ""
			}
			node = value
		}
	}
	return strings.Trim(node, `"`)
}

// parseAddress takes an address with or without a port or brackets. Some proxies add a port
// to an IPv6 address without brackets. It returns the zero Addr for anything else.
func parseAddress(text string) netip.Addr {
	if inner, ok := strings.CutPrefix(text, "["); ok {
		text, _, _ = strings.Cut(inner, "]")
	}
	addr, err := netip.ParseAddr(text)
	if colon := strings.LastIndexByte(text, ':'); err != nil && colon >= 0 {
		addr, _ = netip.ParseAddr(text[:colon])
	}
	return addr.Unmap().WithZone("")
}
