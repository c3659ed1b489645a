// Package faultproxy is a loopback proxy that does to a Redis connection what
// networks do: it drops replies, delivers requests late, freezes, cuts and goes
// silent, and it can be a long or a narrow link.
package faultproxy

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
)

// Proxy stands between one client and any number of servers.
type Proxy struct {
	upstream func(addr string) (net.Conn, error)
	blind    bool
	requests atomic.Int64
	delay    atomic.Int64
	closed   chan struct{}
	wg       sync.WaitGroup

	toServer, toClient bandwidth

	mu        sync.Mutex
	thawed    *sync.Cond
	listeners map[string]net.Listener // by server address
	links     map[*link]struct{}
	armed     []*Fault
	moved     map[string]string // where an address leads now
	frozen    map[string]bool   // by server address; "" is all
	refusing  bool
	closing   bool
}

// New returns a proxy that reaches servers through upstream.
func New(upstream func(addr string) (net.Conn, error)) *Proxy {
	p := &Proxy{
		upstream: upstream, closed: make(chan struct{}),
		listeners: map[string]net.Listener{}, links: map[*link]struct{}{},
		frozen: map[string]bool{}, moved: map[string]string{},
	}
	p.thawed = sync.NewCond(&p.mu)
	return p
}

// TCP is the upstream of servers that need nothing but a connection.
func TCP(addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(context.Background(), "tcp", addr)
}

// NewLine returns a proxy that does not read what it carries, and so costs little. Only
// Delay, Limit, Move and Cut work on it.
func NewLine() *Proxy {
	p := New(TCP)
	p.blind = true
	return p
}

// Dial connects to the server at addr through the proxy. As a client's dialer it
// also catches the connections to the nodes that a Cluster client discovers.
func (p *Proxy) Dial(ctx context.Context, addr string) (net.Conn, error) {
	p.mu.Lock()
	refusing := p.refusing
	p.mu.Unlock()
	if refusing {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	front, err := p.Front(ctx, addr)
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "tcp", front)
}

// Front returns the loopback address that leads to the server at addr.
func (p *Proxy) Front(ctx context.Context, addr string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		return "", &net.OpError{Op: "dial", Net: "tcp", Err: net.ErrClosed}
	}
	listener := p.listeners[addr]
	if listener == nil {
		var err error
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return "", err
		}
		p.listeners[addr] = listener
		p.wg.Go(func() { p.accept(listener, addr) })
	}
	return listener.Addr().String(), nil
}

func (p *Proxy) accept(listener net.Listener, addr string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := p.upstream(p.resolve(addr))
		if err != nil {
			_ = client.Close()
			continue
		}
		l := &link{proxy: p, addr: addr, client: client, server: server, caught: map[int]*Fault{}}
		p.mu.Lock()
		if p.refusing || p.closing {
			l.close()
		} else {
			p.links[l] = struct{}{}
			p.wg.Go(l.pumpRequests)
			p.wg.Go(l.pumpReplies)
		}
		p.mu.Unlock()
	}
}

// Move makes new connections to addr reach the server at to, as a change of a DNS name does.
// Those that are open stay where they are.
func (p *Proxy) Move(addr, to string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moved[addr] = to
}

func (p *Proxy) resolve(addr string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.moved[addr], addr)
}

// Silence makes the open connections lose all that is sent either way, without closing
// them, as when a firewall has forgotten them. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Silent returns how many silent connections are still open.
func (p *Proxy) Silent() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		if l.silent.Load() {
			count++
		}
	}
	return count
}

// Requests returns how many commands clients have sent so far.
func (p *Proxy) Requests() int64 { return p.requests.Load() }

// Connections returns how many are open.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

// Freeze stops all traffic with the given servers, or with all if none is given.
// Connections are still accepted, and what is sent arrives after Thaw.
func (p *Proxy) Freeze(addrs ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen[""] = len(addrs) == 0
	for _, addr := range addrs {
		p.frozen[addr] = true
	}
}

// Thaw undoes Freeze.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.frozen)
	p.thawed.Broadcast()
}

func (p *Proxy) waitUntilThawed(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.frozen[""] || p.frozen[addr] {
		p.thawed.Wait()
	}
}

// Cut closes every open connection. New ones are accepted.
func (p *Proxy) Cut() { p.cut(func(*link) bool { return true }) }

// CutSubscribers closes the connections that have subscribed to a channel.
func (p *Proxy) CutSubscribers() { p.cut(func(l *link) bool { return l.subscribed.Load() }) }

// CutCommands closes the other connections.
func (p *Proxy) CutCommands() { p.cut(func(l *link) bool { return !l.subscribed.Load() }) }

func (p *Proxy) cut(which func(*link) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		if which(l) {
			l.close()
		}
	}
}

// Refuse cuts every connection and refuses new ones until Accept.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// Accept undoes Refuse.
func (p *Proxy) Accept() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing = false
}

// Close ends every connection, discarding whatever is held back.
func (p *Proxy) Close() {
	p.mu.Lock()
	if !p.closing {
		p.closing = true
		close(p.closed)
		for _, listener := range p.listeners {
			_ = listener.Close()
		}
	}
	p.mu.Unlock()
	p.Cut()
	p.Thaw()
	p.wg.Wait()
}
