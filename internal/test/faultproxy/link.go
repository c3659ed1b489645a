package faultproxy

import (
	"bufio"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
)

// link is one client connection and its twin to the server. Replies are paired
// with requests by counting, which holds on any connection that does not subscribe.
type link struct {
	proxy          *Proxy
	addr           string
	client, server net.Conn
	subscribed     atomic.Bool
	silent         atomic.Bool

	mu         sync.Mutex
	caught     map[int]*Fault // by the number of the request
	unanswered int
	clientGone bool
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// relay returns buffers for one direction. What was written is sent before each read from
// the network, so a pipeline costs one write and nothing waits for more to come.
func relay(from io.Reader, to io.Writer) (*bufio.Reader, *bufio.Writer) {
	const size = 32 << 10
	out := bufio.NewWriterSize(to, size)
	return bufio.NewReaderSize(flushingReader{from, out}, size), out
}

type flushingReader struct {
	from io.Reader
	out  *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	_ = r.out.Flush() // the next Write reports a failure
	return r.from.Read(p)
}

func (l *link) pumpRequests() {
	// Like a real network, the link delivers what the client sent before it left.
	defer l.settle(func() { l.clientGone = true })
	if l.proxy.blind {
		_, _ = io.Copy(limitedWriter{l.server, &l.proxy.toServer}, l.client) // any error ends the link
		return
	}
	in, out := relay(l.client, limitedWriter{l.server, &l.proxy.toServer})
	for number := 0; ; number++ {
		request, err := readFrame(in)
		if err != nil || len(request.texts) == 0 {
			return
		}
		if l.silent.Load() {
			continue
		}
		l.proxy.requests.Add(1)
		if strings.EqualFold(request.texts[0], "SUBSCRIBE") {
			l.subscribed.Store(true)
		}
		f := l.proxy.claim(request.texts)
		l.settle(func() {
			l.unanswered++
			if f != nil {
				l.caught[number] = f
			}
		})
		if f != nil && f.action == holdRequest && (out.Flush() != nil || !l.hold(f)) {
			return
		}
		l.proxy.waitUntilThawed(l.addr)
		if _, err := out.Write(request.raw); err != nil {
			return
		}
	}
}

func (l *link) pumpReplies() {
	line := &delayLine{to: l.client, proxy: l.proxy}
	defer func() {
		line.moving.Wait()
		l.close()
		l.proxy.mu.Lock()
		defer l.proxy.mu.Unlock()
		delete(l.proxy.links, l)
	}()
	if l.proxy.blind {
		_, _ = io.Copy(limitedWriter{line, &l.proxy.toClient}, l.server) // as above
		return
	}
	in, out := relay(l.server, limitedWriter{line, &l.proxy.toClient})
	for number := 0; ; {
		reply, err := readFrame(in)
		if err != nil {
			return
		}
		var f *Fault
		if reply.raw[0] != '>' { // a push answers no request
			l.settle(func() {
				f = l.caught[number]
				delete(l.caught, number)
				l.unanswered--
			})
			number++
		}
		if f != nil {
			if _ = out.Flush(); !l.apply(f) {
				return
			}
		}
		l.proxy.waitUntilThawed(l.addr)
		if !l.silent.Load() {
			_, _ = out.Write(reply.raw) // the client may have left; later requests still run
		}
	}
}

// apply does a fault's work on a reply, and reports false if the proxy has closed.
func (l *link) apply(f *Fault) bool {
	if f.action == dropReply {
		f.hit(l)
		_ = l.client.Close()
	}
	if !f.repeat {
		close(f.answered)
	}
	return f.action != holdReply || l.hold(f)
}

func (l *link) hold(f *Fault) bool {
	f.hit(l)
	select {
	case <-f.released:
		return true
	case <-l.proxy.closed:
		return false
	}
}

// settle changes the link's state, and closes it if nothing is left to do.
func (l *link) settle(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.clientGone && (l.unanswered <= 0 || l.subscribed.Load()) {
		l.close()
	}
}
