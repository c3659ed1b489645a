package pubsub

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/redrally/redrally/internal/engine/wire"
)

// down is a driver, and a subscriber, whose server cannot be reached.
type down struct {
	wire.Driver
	wire.Subscriber
}

func (d down) Listen(func(channel, payload string)) wire.Subscriber { return d }
func (down) Subscribe(context.Context, []string) error              { return io.EOF }
func (down) Close()                                                 {}

func TestListenersWhoLeaveDuringAnOutageAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := New(down{}, nil, time.Second, slog.New(slog.DiscardHandler))
		defer h.Close()
		// Each attempt to reconnect finds these, and so fails.
		const staying = 4 * maxChanges
		for i := range staying {
			h.Listen("stays"+strconv.Itoa(i), Listener{})
		}
		time.Sleep(time.Minute)
		for i := range 20 * maxChanges {
			h.Listen("leaves"+strconv.Itoa(i), Listener{})()
		}
		time.Sleep(2 * reconnectDelay.Max)

		h.mu.Lock()
		defer h.mu.Unlock()
		assert.Equal(t, [2]int{staying, staying}, [2]int{len(h.topics), len(h.dirty)})
	})
}
