"""An `exec:` policy whose requests pass through a relay that misbehaves when a file tells it to.

Each action carries its own serial number, and each one that the node acknowledged is written to `acknowledged`.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import zmq

from simwire_client import Client, Refusal

NODE = os.environ["SIMWIRE_ENDPOINT"]


def ordered(mishap):
    with suppress(FileNotFoundError):
        Path(f"order-{mishap}").unlink()
        return True
    return False


def relay(front):
    back = zmq.Context.instance().socket(zmq.DEALER)
    back.connect(NODE)
    poller, held = zmq.Poller(), []
    poller.register(front, zmq.POLLIN)
    poller.register(back, zmq.POLLIN)
    while True:
        ready = dict(poller.poll())
        if back in ready:
            reply = back.recv_multipart()
            if not ordered("lose_reply"):
                front.send_multipart(reply)
        if front in ready:
            request = front.recv_multipart()
            held = [(countdown - 1, late) for countdown, late in held if countdown]
            if ordered("delay_request"):
                held.append((5, request))
            elif not ordered("lose_request"):
                for message in [request] * (1 + ordered("duplicate_request")) + [
                    late for left, late in held if not left
                ]:
                    back.send_multipart(message)


def step(client, episode, serial, who, outcomes):
    with suppress(Refusal):
        outcomes.append(progress := client.step([serial / 1000, who, 0, 0]))
        if not progress.get("diverged"):  # asked again for a recorded action, it gave another, which did not run
            with Path("acknowledged").open("a") as log:
                log.write(f"{episode} {progress['step']} {serial} {who}\n")


def main():
    front = zmq.Context.instance().socket(zmq.ROUTER)
    port = front.bind_to_random_port("tcp://127.0.0.1")
    threading.Thread(target=relay, args=(front,), daemon=True).start()
    with Client(f"tcp://127.0.0.1:{port}", resend_after=0.3) as client, Client(NODE) as rival:
        for started in client.episodes():
            episode, seq, serial, done = started["episode"], started["next_seq"], started.get("step", 0) + 1, False
            while not done:
                time.sleep(0.02)
                outcomes, threads = [], []
                for who, each in enumerate([client, rival] if ordered("second_client") else [client]):
                    each._episode, each._seq = episode, seq
                    threads.append(threading.Thread(target=step, args=(each, episode, serial, who, outcomes)))
                    threads[-1].start()
                for thread in threads:
                    thread.join()
                seq, serial, done = seq + 1, serial + 1, not outcomes or outcomes[0]["done"]
    os._exit(0)


if __name__ == "__main__":
    main()
