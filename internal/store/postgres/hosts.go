package postgres

import (
	"context"
	"database/sql/driver"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// slowConnect is how long a connection may take before its first host counts as silent.
const slowConnect = time.Second

// A connector connects to one of the hosts in a URL. The driver would always start with
// the first, and if that has fallen silent, wait for it longer than a request can.
type connector struct {
	config  *pgx.ConnConfig
	options []stdlib.OptionOpenDB
	hosts   []*pgconn.FallbackConfig // A host is listed twice if it is tried with and without TLS.
	first   atomic.Int64             // first is the index of the host to start with.
}

func newConnector(config *pgx.ConnConfig, options []stdlib.OptionOpenDB) *connector {
	main := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	hosts := append([]*pgconn.FallbackConfig{main}, config.Fallbacks...)
	c := &connector{config: config, options: options, hosts: hosts}
	// Of several hosts, the one that takes writes is meant unless the URL says otherwise.
	if config.ValidateConnect == nil && c.after(0) != 0 {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return c
}

// after returns the index of the host that follows the one at i. The first follows the last.
func (c *connector) after(i int64) int64 {
	for next := i + 1; next < int64(len(c.hosts)); next++ {
		if c.hosts[next].Host != c.hosts[i].Host || c.hosts[next].Port != c.hosts[i].Port {
			return next
		}
	}
	return 0
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	first := c.first.Load()
	config, hosts := *c.config, slices.Concat(c.hosts[first:], c.hosts[:first])
	config.Host, config.Port, config.TLSConfig = hosts[0].Host, hosts[0].Port, hosts[0].TLSConfig
	config.Fallbacks = hosts[1:]
	slow := time.AfterFunc(slowConnect, func() { c.first.CompareAndSwap(first, c.after(first)) })
	defer slow.Stop()
	return stdlib.GetConnector(config, c.options...).Connect(ctx)
}

func (*connector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }
