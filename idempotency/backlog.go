package idempotency

import (
	"container/list"
	"sync"
	"time"

	"github.com/redrally/redrally/internal/kit/pattern"
)

// maxOverdue is how many slow answers are put down to their size or to one bad connection.
const maxOverdue = 3

// backlog holds the answers that are on their way to each node. Claims are small, so the
// transport can find room for them long after it has none for the answers that follow. But an
// overload must refuse functions before they run, not their answers afterwards.
type backlog struct {
	mu     sync.Mutex
	byNode map[pattern.Node]*list.List // of when each was sent, oldest first
}

// add notes an answer until done is called.
func (b *backlog) add(node pattern.Node) (done func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byNode == nil {
		b.byNode = map[pattern.Node]*list.List{}
	}
	answers := b.byNode[node]
	if answers == nil {
		answers = list.New()
		b.byNode[node] = answers
	}
	answer := answers.PushBack(time.Now())
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if answers.Remove(answer); answers.Len() == 0 {
			delete(b.byNode, node)
		}
	}
}

// stalled reports whether more than maxOverdue answers that were sent before a time are still waiting.
func (b *backlog) stalled(node pattern.Node, before time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	answers := b.byNode[node]
	if answers == nil || answers.Len() <= maxOverdue {
		return false
	}
	answer := answers.Front()
	for range maxOverdue {
		answer = answer.Next()
	}
	return answer.Value.(time.Time).Before(before)
}
