package httplimit_test

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/redistest"
	"github.com/redrally/redrally/ratelimit"
	"github.com/redrally/redrally/ratelimit/httplimit"
)

// keyFinder returns a function that tells which key a request is counted under.
func keyFinder(t *testing.T) func(cfg httplimit.Config, peer string, headers ...string) string {
	t.Helper()
	limiter := stopped(t, redistest.NewEnv(t, redistest.All[0]), ratelimit.TokenBucket(1, time.Hour, 1))
	return func(cfg httplimit.Config, peer string, headers ...string) (key string) {
		cfg.OnResult = func(_ *http.Request, result httplimit.Result) {
			assert.NoError(t, result.Err)
			key = result.Key
		}
		get(t, wrap(t, limiter, cfg, noContent), peer, headers...)
		return key
	}
}

func TestOnlyTrustedProxiesAreBelieved(t *testing.T) {
	const proxy, xff = "10.0.0.1:443", "X-Forwarded-For: "
	keyOf := keyFinder(t)
	trusted := []string{"10.0.0.0/8", " 2001:db8:ffff::1\n", "::ffff:172.16.0.0/112"}
	for _, test := range []struct {
		name, header, peer string
		lines              []string
		want               string
	}{
		{"an untrusted peer", "", peer, []string{xff + "203.0.113.9"}, "192.0.2.1"},
		{"no header", "", proxy, nil, "10.0.0.1"},
		{"one proxy", "", proxy, []string{xff + "203.0.113.9"}, "203.0.113.9"},
		{"an invented first hop", "", proxy, []string{xff + "198.51.100.1, 203.0.113.9, 10.1.1.1"}, "203.0.113.9"},
		{"an invented first line", "", proxy, []string{xff + "198.51.100.1", xff + "203.0.113.9:80,"}, "203.0.113.9"},
		{"only proxies", "", proxy, []string{xff + "10.3.3.3, 10.2.2.2"}, "10.3.3.3"},
		{"nonsense from a proxy", "", proxy, []string{xff + "198.51.100.1, unknown"}, "10.0.0.1"},
		{"another header", "", proxy, []string{"X-Real-IP: 198.51.100.1", "Forwarded: for=198.51.100.1"}, "10.0.0.1"},
		{"a chosen header", "x-real-ip", proxy, []string{"X-Real-IP: 203.0.113.9", xff + "198.51.100.1"}, "203.0.113.9"},
		{"an IPv6 proxy", "", "[2001:db8:ffff::1]:443", []string{xff + "203.0.113.9"}, "203.0.113.9"},
		{"its neighbour", "", "[2001:db8:ffff::2]:443", []string{xff + "203.0.113.9"}, "2001:db8:ffff::/64"},
		{"a mapped range", "", "172.16.0.9:443", []string{xff + "2001:DB8:1:2:3:4:5:6"}, "2001:db8:1:2::/64"},
		{"a mapped peer", "", "[::ffff:192.0.2.1]:1", nil, "192.0.2.1"},
		{"a port without brackets", "", proxy, []string{xff + "2001:db8:0:0:1:2:3:4:51234"}, "2001:db8::/64"},
		{"a short address and a port", "", proxy, []string{xff + "2001:db8:1::7:51234"}, "2001:db8:1::/64"},
		{"a mapped address and a port", "", proxy, []string{xff + "::ffff:203.0.113.9:80"}, "203.0.113.9"},
		{"a proxy and its port", "", proxy, []string{xff + "203.0.113.9, 2001:db8:ffff::1:51234"}, "203.0.113.9"},
		{"NAT64", "", "[64:ff9b::192.0.2.7]:1", nil, "192.0.2.7"},
		{"forwarded NAT64", "", proxy, []string{xff + "64:ff9b::198.51.100.9"}, "198.51.100.9"},
		{"local NAT64", "", "[64:ff9b:1::192.0.2.7]:1", nil, "64:ff9b:1::c000:207"},
		{"a translated address", "", "[::ffff:0:192.0.2.7]:1", nil, "192.0.2.7"},
		{"a compatible address", "", "[::192.0.2.7]:1", nil, "192.0.2.7"},
		{"loopback", "", "[::1]:1", nil, "::/64"},
		{"6to4", "", "[2002:c000:207:77::1]:1", nil, "192.0.2.7"},
		{"Teredo", "", "[2001:0:cb00:7101:0:1234:3fff:fdf8]:1", nil, "192.0.2.7"},
		{"a proxy's address embedded", "", "[2002:a00:1::1]:1", []string{xff + "203.0.113.9"}, "10.0.0.1"},
		{"a zone", "", "[fe80::1%eth0]:1", nil, "fe80::/64"},
		{"no port", "", "192.0.2.1", nil, "192.0.2.1"},
		{"an untrusted socket", "", "@", []string{xff + "203.0.113.9"}, "unknown"},
		{"RFC 7239", "Forwarded", proxy, []string{`Forwarded: proto=https;For="[2001:db8::7]:47", for=10.2.2.2`}, "2001:db8::/64"},
		{"an open quote", "Forwarded", proxy, []string{`Forwarded: for="198.51.100.1, for=203.0.113.9`}, "203.0.113.9"},
		{"a quoted for", "Forwarded", proxy, []string{`Forwarded: host="a;for=198.51.100.1";for=203.0.113.9`}, "10.0.0.1"},
	} {
		cfg := httplimit.Config{TrustedProxies: trusted, ForwardedHeader: test.header}
		assert.Equal(t, "ip:"+test.want, keyOf(cfg, test.peer, test.lines...), test.name)
	}
	assert.Equal(t, "ip:10.0.0.1", keyOf(httplimit.Config{}, proxy, xff+"203.0.113.9"))
	assert.Equal(t, "ip:203.0.113.9", keyOf(httplimit.Config{TrustedProxies: []string{"unix"}}, "@", xff+"203.0.113.9"))
}

func TestWhatAClientForwardsNeverChangesItsKey(t *testing.T) {
	keyOf, random := keyFinder(t), rand.New(rand.NewPCG(1, 0))
	pieces := []string{",", ";", `"`, " ", "for=", "[", "]", ":", "10.0.0.2", "198.51.100.1", "::1", `\`}
	for range 100 {
		var sent strings.Builder
		for range random.IntN(8) {
			sent.WriteString(pieces[random.IntN(len(pieces))])
		}
		for header, added := range map[string]string{"X-Forwarded-For": "203.0.113.9", "Forwarded": "for=203.0.113.9"} {
			line := header + ": " + sent.String() + ", " + added
			cfg := httplimit.Config{TrustedProxies: []string{"10.0.0.0/8"}, ForwardedHeader: header}
			require.Equal(t, "ip:203.0.113.9", keyOf(cfg, "10.0.0.1:443", line), line)
		}
	}
}

func TestKindsOfKeyStayApartAndFallBackToTheAddress(t *testing.T) {
	const abc = "key:ba7816bf8f01cfea414140de5dae2223" // the first half of SHA-256("abc")
	keyOf := keyFinder(t)
	bearer := httplimit.Config{Key: httplimit.ByAPIKey("authorization")}
	for _, value := range []string{"Bearer abc", "bEARER   abc ", "abc"} {
		assert.Equal(t, abc, keyOf(bearer, peer, "Authorization: "+value))
	}
	assert.Equal(t, "ip:192.0.2.1", keyOf(bearer, peer))

	user := httplimit.Config{Key: httplimit.ByUser(func(r *http.Request) string { return r.Header.Get("User") })}
	assert.Equal(t, "user:ip:192.0.2.1", keyOf(user, peer, "User: ip:192.0.2.1"))
	assert.Equal(t, "ip:192.0.2.1", keyOf(user, peer))
	long := "User: " + strings.Repeat("u", 5000)
	assert.NotEqual(t, keyOf(user, peer, long+"1"), keyOf(user, peer, long+"2"))
}

func TestAPIKeysNeverReachRedis(t *testing.T) {
	redistest.RunOn(t, redistest.Pair, func(t *testing.T, env *redistest.Env) {
		limiter := stopped(t, env, ratelimit.TokenBucket(1, time.Hour, 1))
		handler := wrap(t, limiter, httplimit.Config{Key: httplimit.ByAPIKey("X-API-Key")}, noContent)
		assert.Equal(t, http.StatusNoContent, get(t, handler, peer, "X-API-Key: abc").Code)
		assert.Equal(t, http.StatusTooManyRequests, get(t, handler, "192.0.2.2:1", "X-API-Key: abc").Code)
		assert.Equal(t, []string{env.Keys.Prefix() + "ratelimit:{api:key:ba7816bf8f01cfea414140de5dae2223}:b1h"}, env.AllKeys(t))
	})
}
