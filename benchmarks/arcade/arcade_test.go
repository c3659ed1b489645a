// Package arcade_test runs examples/arcade under wrk, on real Redis, all on loopback.
package arcade_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/benchmarks/internal/compare"
	"github.com/redrally/redrally/internal/test/proc"
)

var (
	seconds     = flag.Int("seconds", 10, "how long wrk runs")
	connections = flag.Int("connections", 64, "connections that wrk keeps busy, at most 498")
)

const (
	createToken = "benchmark"
	boardName   = "load"
	// publishedRate is Distributed Arcade's own figure, from other hardware.
	publishedRate = 2400
)

// BenchmarkSubmit ignores b.N, so run it with -benchtime 1x.
func BenchmarkSubmit(b *testing.B) {
	if _, err := exec.LookPath("wrk"); err != nil {
		b.Skip("wrk is not installed")
	}
	url := startArcade(b, compare.NewRedis(b).Addr)
	token := call[string](b, http.MethodPost, url+"/board/", `{"name":"`+boardName+`","order":"Descending"}`)

	load := runWrk(b, url, token)
	require.Zero(b, load.errors, "failed requests")
	require.Positive(b, load.answers)

	// Every answer stands for a stored player. So may the requests that wrk left unanswered.
	page := fmt.Sprintf("%s/board/?board=%s&offset=%d&size=500", url, boardName, load.answers-1)
	last := call[[]json.RawMessage](b, http.MethodGet, page, "")
	require.NotEmpty(b, last, "fewer players than answers")
	require.LessOrEqual(b, len(last), 1+*connections, "more players than requests")

	rate := float64(load.answers) / load.elapsed.Seconds()
	fmt.Printf("\n%s\n  %.0f submissions a second over %d connections, p50 %s, p99 %s\n",
		b.Name(), rate, *connections, load.p50, load.p99)
	fmt.Printf("  Distributed Arcade publishes %d, on other hardware\n", publishedRate)
	b.ReportMetric(rate, "submissions/s")
	b.ReportMetric(0, "ns/op")
}

// startArcade builds and starts the service, and returns its URL.
func startArcade(b *testing.B, redisAddr string) (url string) {
	b.Helper()
	binary := filepath.Join(b.TempDir(), "arcade")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", binary, "./examples/arcade").CombinedOutput()
	require.NoError(b, err, "%s", output)

	cmd := exec.CommandContext(b.Context(), binary)
	cmd.Env = append(os.Environ(),
		"REDIS_CONN_STRING=redis://"+redisAddr,
		"AXUM_HOST_STRING=127.0.0.1:0",
		"CREATE_TOKEN="+createToken,
		"RATE_LIMIT=1000000", // the limiter still runs, but all the load comes from one address
	)
	arcade, err := proc.Start(cmd)
	require.NoError(b, err)
	b.Cleanup(arcade.Kill)

	listening := regexp.MustCompile(`listening on (\S+)\n`)
	require.NoError(b, arcade.Await(func() error {
		found := listening.FindStringSubmatch(arcade.Output())
		if found == nil {
			return fmt.Errorf("arcade is not listening: %q", arcade.Output())
		}
		url = found[1]
		return nil
	}))
	return url
}

func call[T any](b *testing.B, method, url, body string) (answer T) {
	b.Helper()
	request, err := http.NewRequestWithContext(b.Context(), method, url, strings.NewReader(body))
	require.NoError(b, err)
	request.Header.Set("Authorization", "Bearer "+createToken)
	response, err := http.DefaultClient.Do(request)
	require.NoError(b, err)
	defer response.Body.Close()
	require.Less(b, response.StatusCode, http.StatusMultipleChoices, "%s %s", method, url)
	require.NoError(b, json.NewDecoder(response.Body).Decode(&answer))
	return answer
}

type summary struct {
	answers, errors   int
	elapsed, p50, p99 time.Duration
}

func runWrk(b *testing.B, url, token string) summary {
	b.Helper()
	output, err := exec.CommandContext(b.Context(), "wrk", "--threads", "1", "--connections", strconv.Itoa(*connections),
		"--duration", strconv.Itoa(compare.Size(*seconds, 1)), "--script", "submit.lua", url, "--", boardName, token,
	).CombinedOutput()
	require.NoError(b, err, "%s", output)

	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	var s summary
	_, err = fmt.Sscan(lines[len(lines)-1], &s.answers, &s.errors, &s.elapsed, &s.p50, &s.p99)
	require.NoError(b, err, "%s", output)
	return s
}
