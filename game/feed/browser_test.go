package feed_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/game/feed"
	"github.com/redrally/redrally/internal/test/proc"
	"github.com/redrally/redrally/internal/test/redistest"
)

// page posts back each event that it is given, in order.
const page = `<!doctype html><script>
const source = new EventSource("/events");
let posted = Promise.resolve();
for (const type of ["open", "message", "invite", "feed.gap"]) {
  source.addEventListener(type, event => {
    const body = type === "open" ? type : type + " " + event.data;
    posted = posted.then(() => fetch("/seen", {method: "POST", body}));
  });
}
</script>`

func TestABrowserMissesNothingWhenAQuietStreamEnds(t *testing.T) {
	redistest.Slow(t) // it starts browsers
	t.Parallel()
	for name, command := range map[string]func(*testing.T, string) *exec.Cmd{"firefox": firefox, "chromium": chromium} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, redistest.NewEnv(t, standalone[0]).Client(t), feed.Config{})
			events := newHandler(t, f, feed.HandlerConfig{})
			streams, seen := make(chan context.CancelFunc), make(chan string, 16)

			mux := http.NewServeMux()
			mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
			mux.HandleFunc("POST /seen", func(_ http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				assert.NoError(t, err)
				seen <- string(body)
			})
			mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
				ctx, end := context.WithCancel(r.Context())
				defer end()
				select {
				case streams <- end:
					events.ServeHTTP(w, r.WithContext(ctx))
				case <-ctx.Done():
				}
			})
			server := serve(t, mux)
			browser, err := proc.Start(command(t, server.URL))
			require.NoError(t, err)
			t.Cleanup(browser.Kill)

			end := redistest.Receive(t, streams)
			require.Equal(t, "open", redistest.Receive(t, seen))
			end()
			// The browser's next request waits until it is received.
			_, err = f.Append(t.Context(), channel, feed.Message{Type: "invite", Data: "two\nlines"})
			require.NoError(t, err)
			redistest.Receive(t, streams)
			require.Equal(t, "open", redistest.Receive(t, seen))
			add(t, f, "live")
			require.Equal(t, "invite two\nlines", redistest.Receive(t, seen))
			require.Equal(t, "message live", redistest.Receive(t, seen))
		})
	}
}

// firefoxSettings switch off its own traffic, and make the test's server the proxy for any
// that is left. Only requests to loopback pass a proxy by.
const firefoxSettings = `
user_pref("network.proxy.type", 1);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.http_port", %[1]s);
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.ssl_port", %[1]s);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.proxy.failover_direct", false);
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.region.network.url", "");
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
`

func firefox(t *testing.T, address string) *exec.Cmd {
	server, err := url.Parse(address)
	require.NoError(t, err)
	profile := newProfile(t)
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxSettings, server.Port()), 0o600))
	return browserCommand(t, "firefox-esr", profile, "--headless", "--no-remote", "--profile", profile, address)
}

func chromium(t *testing.T, address string) *exec.Cmd {
	profile := newProfile(t)
	return browserCommand(t, "chromium", profile, "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", // or it exits once the page has loaded
		"--user-data-dir="+profile, address)
}

// newProfile is t.TempDir for a browser, whose child processes write for a moment after its end.
func newProfile(t *testing.T) string {
	profile := t.TempDir()
	t.Cleanup(func() {
		redistest.Eventually(t, "the profile is removed", func() bool { return os.RemoveAll(profile) == nil })
	})
	return profile
}

func browserCommand(t *testing.T, program, profile string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(program); err != nil {
		proc.Missing(t, err)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = append(os.Environ(), "HOME="+profile)
	return cmd
}
