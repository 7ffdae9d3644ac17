package pmi

import (
	"context"
	"strconv"
	"strings"
)

// answerSecond answers a request of PMI-2.
func (c *session) answerSecond(ctx context.Context, m message) (message, error) {
	command := m.get("cmd")
	switch command {
	case "":
		return nil, malformed("%.40q is no request", m.frame())
	case "abort":
		return nil, c.abort(m)
	}
	fields, err := c.carryOut(ctx, command, m)
	if err != nil {
		return nil, err
	}
	reply := message{"cmd", command + "-response"}
	if thread := m.get("thrid"); thread != "" {
		reply = append(reply, "thrid", thread)
	}
	if fields.get("errmsg") != "" {
		return append(append(reply, "rc", "1"), fields...), nil
	}
	return append(append(reply, "rc", "0"), fields...), nil
}

func (c *session) carryOut(ctx context.Context, command string, m message) (message, error) {
	switch key := m.get("key"); command {
	case "fullinit":
		return message{
			"pmi-version", "2", "pmi-subversion", "0", "rank", strconv.Itoa(c.rank), "size", strconv.Itoa(c.world.Size()),
			"appnum", "0", "debugged", "FALSE", "pmiverbose", "FALSE",
		}, nil
	case "job-getid":
		return message{"jobid", c.world.Name()}, nil
	case "kvs-put":
		c.store().put(key, m.get("value"))
	case "kvs-fence":
		return nil, c.store().barrier(ctx)
	case "kvs-get":
		return lookedUp(c.store().get(key)), nil
	case "info-putnodeattr":
		c.store().putAttribute(key, m.get("value"))
	case "info-getnodeattr":
		return lookedUp(c.store().attribute(ctx, key, strings.EqualFold(m.get("wait"), "true"))), nil
	case "info-getjobattr":
		if key == "universeSize" {
			return lookedUp(strconv.Itoa(c.world.Size()), true), nil
		}
		return lookedUp(c.store().get(key)), nil
	case "finalize":
		c.second = false
		c.world.Leave(c.rank)
	case "spawn":
		c.world.CannotSpawn()
		fallthrough
	default:
		return message{"errmsg", unsupported}, nil
	}
	return nil, nil
}

func lookedUp(value string, found bool) message {
	if !found {
		return message{"found", "FALSE"}
	}
	return message{"found", "TRUE", "value", value}
}
