package browsertest

import (
	"context"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/proc"
)

var screenshot = flag.String("screenshot", "", "save a picture of the page in this `file`")

// page is what a visitor can read.
type page struct {
	Verdict, Journal, Answer, Worker string
	Rows                             []row
	Online, Charts                   []string
	Markup                           int // elements made from the name <b>zed</b>
}

type row struct{ Player, InRedis, InSQL string }

const readPage = `(() => {
	const all = selector => [...document.querySelectorAll(selector)];
	const text = id => document.getElementById(id).textContent;
	return {
		Verdict: text("verdict"), Journal: text("journal"), Answer: text("answer"), Worker: text("worker"),
		Rows: all("#board tr").map(({cells}) =>
			({Player: cells[1].textContent, InRedis: cells[2].textContent, InSQL: cells[3].textContent})),
		Online: all(".rooms li").map(item => item.textContent),
		Charts: all(".line").map(path => path.getAttribute("d")),
		Markup: all("#board b, .rooms b").length,
	};
})()`

func await(tab context.Context, t *testing.T, what string, wanted func(page) bool) page {
	t.Helper()
	for deadline := time.Now().Add(2 * proc.Patience); ; time.Sleep(100 * time.Millisecond) {
		p, err := chromedp.Run(tab, chromedp.Evaluate[page](readPage))
		require.NoError(t, err)
		require.NotContains(t, p.Verdict, "differs")
		require.Zero(t, p.Markup)
		if wanted(p) {
			return p
		}
		require.True(t, time.Now().Before(deadline), "never saw %s; the page has %+v", what, p)
	}
}

func TestAVisitorPressesEachButtonAndSeesTheGameRecover(t *testing.T) {
	tab, console := startChromium(t)
	arena, url := startArena(t)
	require.NoError(t, chromedp.Do(tab, chromedp.Navigate(url)))

	const marked = "<b>zed</b>"
	await(tab, t, "a name with markup online", func(p page) bool { return slices.Contains(p.Online, marked) })
	await(tab, t, "it on the board", func(p page) bool {
		return slices.ContainsFunc(p.Rows, func(r row) bool { return r.Player == marked })
	})
	if *screenshot != "" {
		time.Sleep(46 * time.Second) // fills the charts
	}

	for _, step := range []struct{ button, recovery string }{
		{"repeat-match", "The board counts it once"},
		{"kill-worker", "Worker 2 took over"},
		{"wipe-board", "rebuilt from SQL"},
	} {
		// A press is refused while the stream is full.
		await(tab, t, "agreement", func(p page) bool { return strings.Contains(p.Verdict, "agrees") })
		require.NoError(t, chromedp.Do(tab, chromedp.Click(chromedp.ID(step.button))))
		p := await(tab, t, step.recovery, func(p page) bool {
			return strings.Contains(p.Journal, step.recovery) && strings.Contains(p.Verdict, "agrees with SQL")
		})
		require.NotEmpty(t, p.Rows)
		for _, r := range p.Rows {
			assert.Equal(t, r.InSQL, r.InRedis, r.Player)
		}
		assert.Empty(t, p.Answer)
		assert.Equal(t, "worker running", p.Worker)
		require.Len(t, p.Charts, 4)
		for _, line := range p.Charts {
			assert.Regexp(t, `^M\d+,[\d.]+(L\d+,[\d.]+)*$`, line)
		}
	}
	if *screenshot != "" {
		picture, err := chromedp.Run(tab, chromedp.FullScreenshot(100))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(*screenshot, picture, 0o600))
	}

	require.NoError(t, chromedp.Do(tab, chromedp.EmulateViewport(360, 740)))
	overflows, err := chromedp.Run(tab, chromedp.Evaluate[bool](`document.documentElement.scrollWidth > innerWidth`))
	require.NoError(t, err)
	assert.False(t, overflows, "the page fits a phone")
	assert.Empty(t, console(), "no script fails, and nothing breaks the content policy")

	require.NoError(t, arena.Signal(os.Interrupt))
	assert.True(t, arena.Succeeded(), arena.Output())
	require.NoError(t, chromedp.Do(tab, chromedp.Click(chromedp.ID("wipe-board"))))
	await(tab, t, "that the server has gone", func(p page) bool {
		return strings.Contains(p.Verdict, "No news") && strings.Contains(p.Answer, "did not answer")
	})
}
