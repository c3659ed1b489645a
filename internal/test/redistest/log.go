package redistest

import (
	"log/slog"
	"strings"
	"sync"

	"github.com/redrally/redrally"
)

// Log keeps what clients log. Its zero value is ready, and Attach is an [Option].
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Attach sets Config.Logger.
func (l *Log) Attach(cfg *redrally.Config) { cfg.Logger = slog.New(slog.NewTextHandler(l, nil)) }

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// Has reports whether the text has been logged.
func (l *Log) Has(text string) bool { return strings.Contains(l.String(), text) }

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
