package keyspace

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redrally/redrally/internal/engine/wire"
	"github.com/redrally/redrally/internal/kit/lua"
	"github.com/redrally/redrally/internal/kit/scan"
)

// nodeCheck is what one primary has told, and what follows from that.
type nodeCheck struct {
	Server
	outage error

	// Each is empty if the server refused to tell.
	info, config map[string]string
	defaultUser  []string // its flags

	noWait error // why the server does not run WAIT for any user

	held     map[*family]bool
	partial  bool // there may be other families than those held
	findings []Finding
}

// noteRefusal turns a server's refusal to tell of subject into a finding, and returns any other error.
func (c *nodeCheck) noteRefusal(err error, code, subject, advice string) error {
	if !refused(err) {
		return err
	}
	c.add(code, SeverityUnchecked, fmt.Sprintf("%s could not be checked: %s", subject, withoutArguments(err)), advice)
	return nil
}

// withoutArguments leaves out what a server repeats of a command that it does not know.
func withoutArguments(err error) string {
	text, _, _ := strings.Cut(err.Error(), ", with args beginning with")
	return text
}

func (c *nodeCheck) readInfo(reply *lua.Reply) error {
	if text := reply.Text(); reply.Err() == nil {
		c.parseInfo(text)
	}
	return c.noteRefusal(reply.Err(), "info", "The version, memory, eviction, persistence and replicas",
		"Allow this user INFO, or look them up in the provider's console.")
}

func (c *nodeCheck) readConfig(reply *lua.Reply) error {
	c.config = map[string]string{}
	for name, value := range scan.Fields(reply) {
		c.config[name] = value.Text()
	}
	return c.noteRefusal(reply.Err(), "config", "Snapshots and fsync",
		"See in the provider's console that backups are on, and accept this finding. On your own server, allow this user config|get.")
}

func (c *nodeCheck) readDefaultUser(reply *lua.Reply) error {
	if reply.Nil() { // a service may hide the user
		return nil
	}
	for name, value := range scan.Fields(reply) {
		if name == "flags" {
			c.defaultUser = value.Texts()
		}
	}
	return c.noteRefusal(reply.Err(), "default_user", "The default user",
		"See that a client without a password is refused, and accept this finding. On your own server, allow this user acl|getuser.")
}

func (c *nodeCheck) readWait(reply *lua.Reply) error {
	reply.Int()
	err := reply.Err()
	if !refused(err) {
		return err
	}
	// A server looks a command up before it checks the user's rights, so NOPERM shows that it has WAIT.
	if code, _ := wire.Reason(err); code != "NOPERM" {
		c.noWait = err
	}
	return nil
}

func (c *nodeCheck) parseInfo(text string) {
	c.info = map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		c.info[name] = value
		if strings.HasPrefix(name, "slave") && strings.Contains(value, "state=online") {
			c.Replicas++
		}
	}
	c.Product, c.Version = "redis", c.info["redis_version"]
	if version := c.info["valkey_version"]; version != "" {
		c.Product, c.Version = "valkey", version
	}
	c.UsedMemory, c.MaxMemory = c.number("used_memory"), c.number("maxmemory")
	c.Policy, c.AOF = c.info["maxmemory_policy"], c.info["aof_enabled"] == "1"
}

// number is 0 for a field that INFO lacks.
func (c *nodeCheck) number(field string) int64 {
	n, _ := strconv.ParseInt(c.info[field], 10, 64)
	return n
}

// holds names the patterns, and the application's families, that have such keys.
func (c *nodeCheck) holds(such func(*family) bool) []string {
	var names []string
	for f := range c.held {
		if such(f) {
			names = append(names, cmp.Or(f.pattern, f.Name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *nodeCheck) add(code string, severity Severity, problem, advice string) {
	c.findings = append(c.findings, Finding{Code: code, Severity: severity, Server: c.Addr, Problem: problem, Advice: advice})
}
