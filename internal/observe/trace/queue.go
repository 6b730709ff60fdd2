package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
)

// The bounds on a queue. An event keeps its whole message in memory.
const (
	maxQueued      = 8192
	maxQueuedBytes = 32 << 20
)

var errFull = errors.New("its queue is full")

// A sink takes one report at a time, and may take long over it.
type sink interface {
	write(*report) error
	close(context.Context) error
}

// A queue stands between the pipeline, which never waits, and a sink.
type queue struct {
	sink    sink
	lost    *losses
	events  chan *observe.Event // never closed, since a request may outlast the server
	bytes   atomic.Int64
	stop    func()
	drained chan struct{}
}

func startQueue(to sink, lost *losses) *queue {
	stopping := make(chan struct{})
	q := &queue{
		sink: to, lost: lost, events: make(chan *observe.Event, maxQueued),
		stop: sync.OnceFunc(func() { close(stopping) }), drained: make(chan struct{}),
	}
	go func() {
		defer close(q.drained)
		for {
			select {
			case e := <-q.events:
				q.write(e)
			case <-stopping:
				if len(q.events) == 0 {
					return
				}
			}
		}
	}()
	return q
}

func (q *queue) put(e *observe.Event) {
	// An empty queue takes a message of any size.
	size := int64(e.Size)
	if queued := q.bytes.Add(size); queued <= maxQueuedBytes || queued == size {
		select {
		case q.events <- e:
			return
		default:
		}
	}
	q.bytes.Add(-size)
	q.lost.add(1, errFull)
}

func (q *queue) write(e *observe.Event) {
	defer func() {
		q.bytes.Add(-int64(e.Size))
		if p := recover(); p != nil {
			q.lost.add(1, fmt.Errorf("panic: %v", p))
		}
	}()
	if err := q.sink.write(newReport(e)); err != nil {
		q.lost.add(1, err)
	}
}

func (q *queue) close(ctx context.Context) {
	q.stop()
	select {
	case <-q.drained:
	case <-ctx.Done():
	}
	if err := cmp.Or(q.sink.close(ctx), ctx.Err()); err != nil {
		q.lost.config.Log.Warn("a trace sink did not finish; its last reports are lost", "sink", q.lost.sink, "cause", redact.Long(err.Error()))
	}
}

// losses counts what one sink loses, and logs a little of it.
type losses struct {
	sink    string
	config  Config
	logging *rate.Limiter
}

func newLosses(sink string, config Config) *losses {
	config.Dropped(sink, 0)
	return &losses{sink, config, rate.NewLimiter(rate.Every(time.Minute), 3)}
}

func (l *losses) add(n int, cause error) {
	if l.config.Dropped(l.sink, n); l.logging.Allow() {
		// A request may be waiting, and the log may be the same stuck pipe as the sink.
		go l.config.Log.Warn("a trace sink is losing reports", "sink", l.sink, "cause", redact.Long(cause.Error()))
	}
}
