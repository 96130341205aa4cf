import unittest

from router import route


class Routing(unittest.TestCase):
    def test_a_ticket_goes_where_its_twin_went(self):
        solved = [("lost parcel", "delivery"), ("refund please", "billing")]
        self.assertEqual(route("refund please", solved)[0], "billing")
