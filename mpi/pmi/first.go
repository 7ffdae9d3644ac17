package pmi

import (
	"context"
	"io"
	"strconv"
)

func succeeded(command string, fields ...string) message {
	return append(message{"cmd", command, "rc", "0"}, fields...)
}

func failed(command, why string) message { return message{"cmd", command, "rc", "-1", "msg", why} }

// answerFirst answers a request of PMI-1.
func (c *session) answerFirst(ctx context.Context, m message) (message, error) {
	switch command := m.get("cmd"); command {
	case "init":
		return c.greet(m), nil
	case "get_maxes":
		return succeeded("maxes", "kvsname_max", strconv.Itoa(maxName), "keylen_max", strconv.Itoa(maxKey), "vallen_max", strconv.Itoa(maxValue)), nil
	case "get_appnum":
		return succeeded("appnum", "appnum", "0"), nil
	case "get_universe_size":
		return succeeded("universe_size", "size", strconv.Itoa(c.world.Size())), nil
	case "get_my_kvsname":
		return succeeded("my_kvsname", "kvsname", c.world.Name()), nil
	case "put":
		c.store().put(m.get("key"), m.get("value"))
		return succeeded("put_result"), nil
	case "get":
		if value, found := c.store().get(m.get("key")); found {
			return succeeded("get_result", "value", value), nil
		}
		return failed("get_result", "key_not_found"), nil
	case "barrier_in":
		if err := c.store().barrier(ctx); err != nil {
			return nil, err
		}
		return succeeded("barrier_out"), nil
	case "finalize":
		c.world.Leave(c.rank)
		return succeeded("finalize_ack"), nil
	case "abort":
		return nil, c.abort(m)
	case "publish_name", "unpublish_name", "lookup_name":
		return failed(command[:len(command)-len("name")]+"result", unsupported), nil
	}
	if m.get("mcmd") == "spawn" {
		return c.refuseSpawn()
	}
	return nil, malformed("%.40q is no request", m.line())
}

const unsupported = "not_supported_under_srun"

func (c *session) greet(m message) message {
	c.world.Join(c.rank)
	if c.second = m.number("pmi_version", 1) >= 2; c.second {
		return succeeded("response_to_init", "pmi_version", "2", "pmi_subversion", "0")
	}
	return succeeded("response_to_init", "pmi_version", "1", "pmi_subversion", "1")
}

// abort has no reply, and a rank may wait for one. If it is alone, and so not killed, the end of its connection frees it.
func (c *session) abort(m message) error {
	if !c.world.Aborted(c.rank, m.number("exitcode", 1)) {
		return io.EOF
	}
	return nil
}

// refuseSpawn reads the lines of one program of a spawn. Only the last program is answered.
func (c *session) refuseSpawn() (message, error) {
	var total, sent int
	for {
		m, err := readLine(c.in)
		if err != nil {
			return nil, err
		}
		total, sent = m.number("totspawns", total), m.number("spawnssofar", sent)
		if len(m) == 0 || m[0] != "endcmd" {
			continue
		}
		if sent < total {
			return nil, nil
		}
		c.world.CannotSpawn()
		return failed("spawn_result", unsupported), nil
	}
}
