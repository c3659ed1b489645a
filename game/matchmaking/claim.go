package matchmaking

import (
	"context"
	"slices"
	"strconv"

	"github.com/redrally/redrally/internal/engine/transport"
	"github.com/redrally/redrally/internal/kit/keys"
	"github.com/redrally/redrally/internal/kit/lua"
)

// loadStep is how many tickets one command reads.
const loadStep = 128

// claim is a lease on a batch of tickets.
type claim struct {
	token   string // empty if Redis is known to hold no lease
	at      int64  // Redis's time, in microseconds
	tickets []Ticket
	held    map[string]heldTicket // by ID
	more    bool                  // the sweep is not at its end
}

// heldTicket is what a claim keeps of a ticket, out of the reach of the user's functions.
type heldTicket struct {
	record  string
	players int
}

// claim returns a claim that must be released even after an error.
func (m *Matcher) claim(ctx context.Context) (*claim, error) {
	m.mu.Lock()
	from := m.sweep
	m.mu.Unlock()

	c := &claim{token: keys.NewToken()}
	reply, err := m.pool.do(ctx, transport.Eval(transport.Repeatable, claimScript, m.keys,
		m.cfg.Mode, c.token, lua.Millis(m.cfg.Lease), strconv.Itoa(m.cfg.BatchSize),
		strconv.FormatInt(from.anchors, 10), strconv.FormatInt(from.rest, 10)))
	if err != nil {
		return c, err
	}
	next := from.advance(reply.At(2).Int, reply.At(3).Int)
	m.mu.Lock()
	m.sweep = next
	m.mu.Unlock()

	c.at, c.more = reply.At(0).Int, next != sweep{}
	var ids []string
	for _, id := range reply.At(4).Items {
		ids = append(ids, id.Text)
	}
	if len(ids) == 0 {
		c.token = ""
	}
	m.pool.h.Gauge(ctx, m.cfg.Mode, "waiting", float64(reply.At(1).Int))
	return c, m.load(ctx, c, ids)
}

// load fills a claim with those of its tickets that are still waiting. A batch can come to
// megabytes, which would hold Redis up if the claim's script read them.
func (m *Matcher) load(ctx context.Context, c *claim, ids []string) error {
	key := m.pool.keys[0]
	var requests []transport.Request
	for piece := range slices.Chunk(ids, loadStep) {
		requests = append(requests, transport.Command(transport.Repeatable, key, append([]string{"HMGET", key}, piece...)...))
	}
	c.tickets, c.held = make([]Ticket, 0, len(ids)), make(map[string]heldTicket, len(ids))
	for i, result := range m.pool.h.DoAll(ctx, requests) {
		if result.Err != nil {
			return result.Err
		}
		for j, record := range result.Reply.Items {
			t, err := parseTicket(ids[i*loadStep+j], record.Text, c.at)
			if err == nil && t.state == waiting { // an unreadable ticket must not stop the others
				c.tickets = append(c.tickets, t.Ticket)
				c.held[t.ID] = heldTicket{record: record.Text, players: len(t.Players)}
			}
		}
	}
	return nil
}

// release gives a claim's tickets back. If it fails, the lease runs out instead.
func (m *Matcher) release(ctx context.Context, c *claim) error {
	if c.token == "" {
		return nil
	}
	_, err := m.pool.h.CleanUp(ctx, transport.Command(transport.Repeatable, m.claims, "HDEL", m.claims, c.token))
	return err
}
