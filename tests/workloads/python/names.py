"""Workloads for the names of functions."""

import asyncio
import functools

from common import run_case, spin

SECONDS = 0.03


def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Item:
    def __init__(self, seconds):
        if seconds:
            spin(seconds)


class Cart:
    class Line:
        def total(self):
            spin(SECONDS)

    def total(self):
        spin(SECONDS)

    @property
    def weight(self):
        spin(SECONDS)

    @functools.cached_property
    def volume(self):
        spin(SECONDS)

    @staticmethod
    def parse():
        spin(SECONDS)

    @classmethod
    def create(cls):
        spin(SECONDS)

    @decorate
    def save(self):
        spin(SECONDS)

    @functools.lru_cache
    def load(self):
        spin(SECONDS)

    def sort(self):
        def get_key(item):
            (lambda: spin(SECONDS))()

        sorted([1], key=get_key)

    def generate(self):
        spin(SECONDS)
        yield

    def delegate(self):
        yield from self.generate()

    async def fetch(self):
        await asyncio.sleep(0)
        spin(SECONDS)

    async def check_out(self):
        await self.fetch()


def größe():
    spin(SECONDS)


def 合計𠮷():
    spin(SECONDS)


def create_items():
    """From 3.13, the call is specialized and then has a shim frame."""
    for index in range(100):
        Item(SECONDS if index == 99 else 0)


def run_all():
    cart = Cart()
    for method in (cart.total, cart.Line().total, cart.parse, cart.create, cart.save, cart.load):
        method()
    cart.weight, cart.volume
    cart.sort()
    list(cart.delegate())
    asyncio.run(cart.check_out())
    größe()
    合計𠮷()
    create_items()


run_case(globals())
