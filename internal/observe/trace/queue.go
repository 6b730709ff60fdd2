package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
)

// A queue is bounded in bytes too, because an event keeps its whole message in memory.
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
	drops   *dropCounter
	events  chan *observe.Event // It is never closed, since a request may outlast the server.
	bytes   atomic.Int64
	stop    context.CancelFunc
	drained chan struct{}
}

func startQueue(to sink, drops *dropCounter) *queue {
	q := &queue{sink: to, drops: drops}
	q.events, q.drained = make(chan *observe.Event, maxQueued), make(chan struct{})
	var running context.Context
	running, q.stop = context.WithCancel(context.Background())
	go func() {
		defer close(q.drained)
		for running.Err() == nil || len(q.events) > 0 {
			select {
			case e := <-q.events:
				q.write(e)
			case <-running.Done():
			}
		}
	}()
	return q
}

func (q *queue) put(e *observe.Event) {
	// An empty queue takes a message of any size.
	size := int64(e.Size)
	queued := q.bytes.Add(size)
	if queued <= maxQueuedBytes || queued == size {
		select {
		case q.events <- e:
			return
		default:
		}
	}
	q.bytes.Add(-size)
	q.drops.add(1, errFull)
}

func (q *queue) write(e *observe.Event) {
	defer func() {
		q.bytes.Add(-int64(e.Size))
		if p := recover(); p != nil {
			q.drops.add(1, fmt.Errorf("panic: %v", p))
		}
	}()
	if err := q.sink.write(newReport(e)); err != nil {
		q.drops.add(1, err)
	}
}

func (q *queue) close(ctx context.Context) {
	q.stop()
	select {
	case <-q.drained:
	case <-ctx.Done():
	}
	if err := cmp.Or(q.sink.close(ctx), ctx.Err()); err != nil {
		q.drops.warn("a trace sink did not finish; its last reports are lost", err)
	}
}

// A dropCounter counts the reports that one sink loses, and logs a few of the causes.
type dropCounter struct {
	sink    string
	config  Config
	logging *rate.Limiter
}

func newDropCounter(sink string, config Config) *dropCounter {
	config.Dropped(sink, 0)
	return &dropCounter{sink, config, rate.NewLimiter(rate.Every(time.Minute), 3)}
}

func (d *dropCounter) add(n int, cause error) {
	d.config.Dropped(d.sink, n)
	if d.logging.Allow() {
		// A request may be waiting, and the log may be the same stuck pipe as the sink.
		go d.warn("a trace sink is losing reports", cause)
	}
}

func (d *dropCounter) warn(message string, cause error) {
	d.config.Log.Warn(message, "sink", d.sink, "cause", redact.Long(cause.Error()))
}
