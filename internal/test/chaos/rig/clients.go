package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redrally/redrally/internal/test/faultproxy"
	"github.com/redrally/redrally/internal/test/proc"
)

const seatCount = 3

// process is one life of a client.
type process struct {
	*proc.Child
	orders  orders
	working bool
	gone    time.Time
}

// seat is a place for a client, with a proxy of its own. The proxy is in the test's
// process, so that a request can outlive its sender.
type seat struct {
	proxy   *faultproxy.Proxy
	orders  orders
	process *process
}

// clients is a run's client processes. It is used only on the test's goroutine.
type clients struct {
	tb    testing.TB
	seats []*seat
	all   []*process
}

func startClients(tb testing.TB, common orders, servers []string) *clients {
	tb.Helper()
	c := &clients{tb: tb}
	for i := range seatCount {
		s := &seat{orders: common, proxy: faultproxy.New(faultproxy.TCP)}
		tb.Cleanup(s.proxy.Close)
		s.orders.Rueidis = (common.Plan.Seed+uint64(i))%2 == 0
		s.orders.Route.Via = map[string]string{}
		for _, addr := range servers {
			front, err := s.proxy.Front(tb.Context(), addr)
			require.NoError(tb, err)
			s.orders.Route.Via[addr] = front
		}
		c.seats = append(c.seats, s)
		c.start(s)
	}
	return c
}

func (c *clients) start(s *seat) {
	s.process = &process{orders: s.orders}
	s.process.orders.Process = len(c.all) + 1
	text, err := json.Marshal(s.process.orders)
	require.NoError(c.tb, err)
	s.process.Child = proc.StartChild(c.tb, clientRole, string(text))
	c.all = append(c.all, s.process)
}

// awaitWorking returns once every workload has made progress in every live process.
func (c *clients) awaitWorking() error {
	for _, s := range c.seats {
		if p := s.process; !p.working {
			select {
			case _, p.working = <-p.Lines:
			case <-time.After(proc.Patience):
			}
			if !p.working {
				return p.failure("did not get to work")
			}
		}
	}
	return nil
}

// stop lets the clients finish, and leaves no request under way.
func (c *clients) stop() error {
	if err := c.awaitWorking(); err != nil {
		return err
	}
	for _, s := range c.seats {
		_ = s.process.Signal(syscall.SIGTERM) // one that has ended is reported below
	}
	var err error
	for _, s := range c.seats {
		select {
		case <-s.process.Exited():
		case <-time.After(proc.Patience):
			_ = s.process.Signal(syscall.SIGQUIT) // for its stacks
		}
		if !s.process.Succeeded() {
			err = errors.Join(err, s.process.failure("failed"))
		}
		s.process.gone = time.Now()
		s.proxy.Close()
	}
	return err
}

func (p *process) kill() error {
	select {
	case <-p.Exited():
		return p.failure("ended by itself")
	default:
	}
	p.Kill()
	p.gone = time.Now()
	if strings.Contains(p.Output(), "DATA RACE") {
		return p.failure("has a data race")
	}
	return nil
}

func (p *process) String() string {
	if p.orders.Rueidis {
		return fmt.Sprintf("process %d (rueidis)", p.orders.Process)
	}
	return fmt.Sprintf("process %d (go-redis)", p.orders.Process)
}

func (p *process) failure(what string) error {
	const maxOutput = 6000
	select {
	case <-p.Exited(): // its last words may be on their way
	case <-time.After(time.Second):
	}
	output := p.Output()
	return fmt.Errorf("%v %s; its log ends:\n%s", p, what, output[max(0, len(output)-maxOutput):])
}
