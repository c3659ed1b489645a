package transport

import (
	"context"
	"sync/atomic"
)

// maxIdleSenders bounds the goroutines kept for reuse.
const maxIdleSenders = 8

// senderPool reuses goroutines, whose stacks have already grown to fit the client.
type senderPool struct {
	work chan *lane
	idle atomic.Int32
}

func (p *senderPool) start(l *lane) {
	select {
	case p.work <- l:
	default:
		go p.serve(l.node.transport.life, l)
	}
}

func (p *senderPool) serve(life context.Context, l *lane) {
	for l != nil {
		l.send()
		l = p.next(life)
	}
}

func (p *senderPool) next(life context.Context) *lane {
	defer p.idle.Add(-1)
	if p.idle.Add(1) > maxIdleSenders {
		return nil
	}
	select {
	case l := <-p.work:
		return l
	case <-life.Done():
		return nil
	}
}
