package browsertest

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/pgtest"
	"github.com/redrally/redrally/internal/test/proc"
)

// program is the arena, built once for all the tests.
var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "arena-browsertest-")
	if err != nil {
		log.Fatal(err)
	}
	program = filepath.Join(dir, "arena")
	m.Run()
	pgtest.Stop()
	_ = os.RemoveAll(dir)
}

var build = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.CommandContext(context.Background(), "go", "build", "-o", program, ".")
	cmd.Dir = ".."
	return cmd.CombinedOutput()
})

// startArena returns the running program and its address.
func startArena(t *testing.T, flags ...string) (*proc.Process, string) {
	output, err := build()
	require.NoError(t, err, "%s", output)

	cmd := exec.CommandContext(t.Context(), program, append([]string{"-serve", "-port", "0", "-speed", "5"}, flags...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
	arena, err := proc.Start(cmd)
	require.NoError(t, err)
	t.Cleanup(arena.Kill)
	var url string
	require.NoError(t, arena.Await(func() error {
		if url = regexp.MustCompile(`http://\S+/`).FindString(arena.Output()); url == "" {
			return errors.New("it has printed no address")
		}
		return nil
	}))
	return arena, url
}

// startChromium returns a tab, and a function that lists what its console has shown.
func startChromium(t *testing.T) (tab context.Context, console func() []string) {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if found < 0 {
		proc.Missing(t, errors.New("there is no Chromium on PATH"))
	}
	allocator, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(names[found]),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(proc.Patience),
		// The browser reaches nothing but the arena.
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(1280, 800)))

	var mu sync.Mutex
	var lines []string
	messages := chromedp.Console(tab)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			mu.Lock()
			lines = append(lines, message.Text)
			mu.Unlock()
		}
	}()
	return tab, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(lines)
	}
}
