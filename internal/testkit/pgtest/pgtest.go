//go:build unix

// Package pgtest gives tests a real PostgreSQL.
//
// It uses the server that GUARDIAN_TEST_DATABASE_URL names, whose role must be
// allowed to create databases. Without one it starts a private server from the
// installed binaries. With neither, the test is skipped.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// shared is the private server that the tests of one package have in common.
var shared struct {
	sync.Mutex
	*Server
}

// Cleanup removes the server that [URL] may have started. Call it from
// TestMain, after the tests.
func Cleanup() {
	shared.Lock()
	defer shared.Unlock()
	if shared.Server != nil {
		shared.remove()
	}
}

// URL returns the address of a new, empty database that lasts as long as t.
func URL(t testing.TB) string {
	t.Helper()
	server := serverURL(t)
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("GUARDIAN_TEST_DATABASE_URL is not a URL")
	}
	name := "guardian_test_" + strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

func serverURL(t testing.TB) string {
	if given := os.Getenv("GUARDIAN_TEST_DATABASE_URL"); given != "" {
		return given
	}
	shared.Lock()
	defer shared.Unlock()
	if shared.Server == nil {
		shared.Server = start(t)
	}
	return shared.URL
}

// awaitServer waits until url takes connections, for a minute at most.
func awaitServer(url string) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(25 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), url)
		if err == nil {
			return conn.Close(context.Background())
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// Exec runs SQL in the database at url.
func Exec(t testing.TB, url, sql string) {
	t.Helper()
	ctx := context.Background() // t's own has ended by the time of a cleanup
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}
